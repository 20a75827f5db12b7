package schedule

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/souk-market/souk/pod/policy/rules"
)

// Crontabs take 7 for Sunday, as well as 0; the library does not.
var sundayAsSeven = regexp.MustCompile(`^(?:(\d)-)?7$`)

// timetable says when a schedule comes due.
type timetable struct {
	spec *cron.SpecSchedule
	zone *time.Location
}

func parseTimetable(expression, zoneName string) (timetable, error) {
	zone, err := rules.ParseZone(zoneName)
	if err != nil {
		return timetable{}, err
	}
	fields := strings.Fields(strings.ToLower(expression))
	if len(fields) == 5 {
		days := strings.Split(fields[4], ",")
		for i, day := range days {
			if span := sundayAsSeven.FindStringSubmatch(day); span != nil && span[1] != "" && span[1] != "7" {
				days[i] = span[1] + "-6,0"
			} else if span != nil {
				days[i] = "0"
			}
		}
		fields[4] = strings.Join(days, ",")
	}
	const hint = `write minute, hour, day, month and weekday, like "30 9 * * mon-fri", or "@daily"`
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return timetable{}, fmt.Errorf("%.80q is not a cron expression (%w); %s", expression, err, hint)
	}
	spec, isSpec := parsed.(*cron.SpecSchedule)
	if !isSpec {
		return timetable{}, fmt.Errorf("%.80q is not a cron expression; %s", expression, hint)
	}
	return timetable{spec, zone}, nil
}

// next returns the first time after now, or the zero time if there is none.
// As in cron, a purchase at a set hour happens once on the days that clocks
// change, though that hour comes twice or not at all.
func (t timetable) next(now time.Time) time.Time {
	const everyHour = 1<<24 - 1
	local := now.In(t.zone)
	if t.spec.Hour&everyHour == everyHour {
		return t.spec.Next(local).UTC()
	}
	for face := sameFace(local, time.UTC); ; {
		if face = t.spec.Next(face); face.IsZero() {
			return face
		}
		due := sameFace(face, t.zone)
		if skipped := face.Sub(sameFace(due, time.UTC)); skipped > 0 {
			due = due.Add(skipped) // late rather than early
		}
		if due.After(now) {
			return due.UTC()
		}
	}
}

// sameFace returns the time at which a clock in zone shows what t's clock shows.
func sameFace(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
}
