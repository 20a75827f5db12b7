package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ParseZone reads an IANA time zone. The empty name is the machine's zone.
func ParseZone(name string) (*time.Location, error) {
	switch name = strings.TrimSpace(name); strings.ToLower(name) {
	case "", "local":
		return time.Local, nil
	case "utc":
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%q is not a time zone; write it like Europe/Paris, America/New_York or UTC", name)
	}
	return zone, nil
}

// ParseMoment reads a date, or a date and time. The empty text is the zero time.
func ParseMoment(written string, zone *time.Location) (time.Time, error) {
	text := strings.Replace(strings.ToUpper(strings.TrimSpace(written)), " ", "T", 1)
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if moment, err := time.ParseInLocation(layout, text, zone); err == nil && moment.Unix() > 0 {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date; write it like 2030-01-31 or 2030-01-31 18:00", written)
}

// hours are the times of the week at which the owner expects purchases.
type hours struct {
	days       [7]bool // from Monday; a span past midnight belongs to the day it starts on
	from, till int     // minutes after midnight
}

var (
	weekdays     = []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
	hoursPattern = regexp.MustCompile(`^([a-z,\- ]*?) ?(\d\d?):([0-5]\d) ?- ?(\d\d?):([0-5]\d)$`)
)

func parseHours(text string) (*hours, error) {
	clean := strings.Join(strings.Fields(strings.ReplaceAll(strings.ToLower(text), "–", "-")), " ")
	if clean == "" {
		return nil, nil
	}
	invalid := fmt.Errorf(`%q is not understood; write it like "mon-fri 09:00-18:00" or "22:00-06:00"`, text)
	parts := hoursPattern.FindStringSubmatch(clean)
	if parts == nil {
		return nil, invalid
	}
	minutes := func(hour, minute string) int {
		h, _ := strconv.Atoi(hour)
		m, _ := strconv.Atoi(minute)
		return 60*h + m
	}
	parsed := &hours{from: minutes(parts[2], parts[3]), till: minutes(parts[4], parts[5])}
	if parsed.from >= 24*60 || parsed.till > 24*60 || parsed.from == parsed.till {
		return nil, invalid
	}
	days := parts[1]
	if days == "" {
		days = "mon-sun"
	}
	for span := range strings.SplitSeq(days, ",") {
		firstName, lastName, isRange := strings.Cut(span, "-")
		if !isRange {
			lastName = firstName
		}
		first, last := weekdayNamed(firstName), weekdayNamed(lastName)
		if first < 0 || last < 0 {
			return nil, invalid
		}
		for offset := range (last-first+7)%7 + 1 {
			parsed.days[(first+offset)%7] = true
		}
	}
	return parsed, nil
}

func weekdayNamed(name string) int {
	name = strings.TrimSpace(name)
	return slices.IndexFunc(weekdays, func(day string) bool { return len(name) >= 3 && strings.HasPrefix(day, name) })
}

func daysSinceMonday(local time.Time) int { return (int(local.Weekday()) + 6) % 7 }

// include reports whether a local time is within hours. Without hours, every time is.
func (h *hours) include(local time.Time) bool {
	if h == nil {
		return true
	}
	day, minute := daysSinceMonday(local), 60*local.Hour()+local.Minute()
	if h.from < h.till {
		return h.days[day] && minute >= h.from && minute < h.till
	}
	return h.days[day] && minute >= h.from || h.days[(day+6)%7] && minute < h.till
}
