package look

import (
	"html/template"
	"time"
)

// Axis is a chart's vertical scale, from zero.
type Axis struct {
	Max    float64 // zero fits the data
	Format func(value float64) string
}

// Point is a value at a time.
type Point struct {
	At    time.Time
	Value float64
	Size  float64 // of its dot, 0 to 1
	Tone  Tone
	Title string // shown on hover
}

// TimeChart draws dots and a line over time. Use it in a page as {{.Chart.SVG}}.
type TimeChart struct {
	Label string // what the chart says, for those who cannot see it
	Axis  Axis
	Dots  []Point
	Line  []Point // oldest first
}

// Bar is one column of a BarChart.
type Bar struct {
	Label string
	Value float64
	Tone  Tone
	Title string // shown on hover
}

// BarChart draws columns side by side. Use it in a page as {{.Chart.SVG}}.
type BarChart struct {
	Label string // what the chart says, for those who cannot see it
	Axis  Axis
	Bars  []Bar
	Limit Bar // if it has a Label, a line across the bars
}

// plot holds positions as fractions of the drawing area, from its top left, so
// that a chart fills any width while its text keeps one size.
type plot struct {
	Label                            string
	Rows, Columns, Dots, Line, Boxes []mark
	Limit                            mark
}

type mark struct {
	X, Y, Width, Height, Radius float64
	Tone                        Tone
	Text, Anchor                string
}

// fit returns the axis with a Max that holds the highest value.
func (a Axis) fit(highest float64) Axis {
	if a.Max == 0 {
		a.Max = 2
		for step := 0; a.Max < highest; step++ {
			a.Max *= [...]float64{2, 2.5, 2}[step%3] // 2, 4, 10, 20, 40, 100: halves stay whole.
		}
	}
	return a
}

func (a Axis) rows() []mark {
	return []mark{{Y: 0, Text: a.Format(a.Max)}, {Y: 0.5, Text: a.Format(a.Max / 2)}, {Y: 1, Text: a.Format(0)}}
}

// SVG draws the chart.
func (c TimeChart) SVG() (template.HTML, error) {
	var first, last time.Time
	var highest float64
	for _, points := range [][]Point{c.Dots, c.Line} {
		for _, point := range points {
			if first.IsZero() || point.At.Before(first) {
				first = point.At
			}
			if point.At.After(last) {
				last = point.At
			}
			highest = max(highest, point.Value)
		}
	}
	margin := max(last.Sub(first)/40, time.Minute)
	first, last = first.Add(-margin), last.Add(margin)
	span, axis := last.Sub(first), c.Axis.fit(highest)

	place := func(points []Point) (marks []mark) {
		for _, point := range points {
			marks = append(marks, mark{
				X: float64(point.At.Sub(first)) / float64(span), Y: 1 - point.Value/axis.Max,
				Radius: 3 + float64(int(8*clamp(point.Size)))/2, Tone: point.Tone, Text: point.Title,
			})
		}
		return marks
	}
	layout := "2 Jan 2006"
	if span < 72*time.Hour {
		layout = "2 Jan 15:04"
	}
	return draw("chart", plot{Label: c.Label, Rows: axis.rows(), Dots: place(c.Dots), Line: place(c.Line), Columns: []mark{
		{X: 0, Anchor: "start", Text: first.UTC().Format(layout)},
		{X: 0.5, Anchor: "middle", Text: first.Add(span / 2).UTC().Format(layout)},
		{X: 1, Anchor: "end", Text: last.UTC().Format(layout)},
	}})
}

// SVG draws the chart.
func (c BarChart) SVG() (template.HTML, error) {
	const mostLabels = 5 // as many as fit a phone
	highest := c.Limit.Value
	for _, bar := range c.Bars {
		highest = max(highest, bar.Value)
	}
	axis := c.Axis.fit(highest)
	drawn := plot{Label: c.Label, Rows: axis.rows(), Limit: mark{Y: 1 - c.Limit.Value/axis.Max, Text: c.Limit.Label}}
	slot, every := 1/float64(len(c.Bars)), (len(c.Bars)+mostLabels-1)/mostLabels
	for i, bar := range c.Bars {
		left, height := float64(i)*slot, bar.Value/axis.Max
		drawn.Boxes = append(drawn.Boxes, mark{X: left + 0.15*slot, Y: 1 - height, Width: 0.7 * slot, Height: height, Tone: bar.Tone, Text: bar.Title})
		if i%every == every/2 {
			drawn.Columns = append(drawn.Columns, mark{X: left + slot/2, Anchor: "middle", Text: bar.Label})
		}
	}
	return draw("chart", drawn)
}
