package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTimetables(t *testing.T) {
	for name, c := range map[string]struct {
		cron, zone, from string
		want             []string
	}{
		"weekdays":           {" 30  9 * * MON-Fri", "Asia/Tokyo", "01-04 00:00", []string{"01-04 00:30", "01-07 00:30"}},
		"Sunday as seven":    {"0 0 * * 6-7", "utc", "01-04 12:00", []string{"01-05 00:00", "01-06 00:00", "01-12 00:00"}},
		"a word":             {"@Daily", "Europe/Paris", "01-04 12:00", []string{"01-04 23:00"}},
		"no 02:30, east":     {"30 2 * * *", "Europe/Paris", "03-30 12:00", []string{"03-31 01:30", "04-01 00:30"}},
		"no 02:30, west":     {"30 2 * * *", "America/New_York", "03-09 12:00", []string{"03-10 07:30", "03-11 06:30"}},
		"02:30 twice, east":  {"30 2 * * *", "Europe/Paris", "10-26 12:00", []string{"10-27 01:30", "10-28 01:30"}},
		"01:30 twice, west":  {"30 1 * * *", "America/New_York", "11-02 12:00", []string{"11-03 05:30", "11-04 06:30"}},
		"hourly all through": {"0 * * * *", "America/New_York", "11-03 04:30", []string{"11-03 05:00", "11-03 06:00", "11-03 07:00"}},
	} {
		now, err := time.Parse("2006-01-02 15:04", "2030-"+c.from)
		require.NoError(t, err)
		for _, want := range c.want {
			now, err = Schedule{Cron: c.cron, TimeZone: c.zone}.nextAfter(now)
			require.NoError(t, err, name)
			require.Equal(t, want, now.Format("01-02 15:04"), name)
		}
	}
	for _, wrong := range []string{"", "* * * *", "61 * * * *", "@every 1s", "0 0 30 2 *", "TZ=UTC"} {
		_, err := Schedule{Cron: wrong}.nextAfter(time.Now())
		require.Error(t, err, wrong)
	}
}

func FuzzTimetable(f *testing.F) {
	f.Add("*/5 1-3 * jan,mar 5-7", int64(1_900_000_000))
	f.Fuzz(func(t *testing.T, expression string, seconds int64) {
		now := time.Unix(seconds&(1<<32-1), 0)
		if next, err := (Schedule{Cron: expression, TimeZone: "Europe/Paris"}).nextAfter(now); err == nil {
			require.True(t, next.After(now))
		}
	})
}
