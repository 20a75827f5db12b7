package reputation

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

var boundSentences = map[Bound]string{
	BoundUnreviewed: "It has the score that every provider starts with.",
	BoundEvidence:   "The score is that average, with a margin for doubt that shrinks as reviews come in.",
	BoundBacking:    "The score is lower, because those who praise it have spent little at providers that the anchors liked. A trial purchase by an anchor would settle it.",
	BoundShielded:   "The score stays near what the anchors' reviews alone would give, because those who complain have spent little at providers that the anchors liked.",
	BoundRecent:     "The score is lower, because its latest jobs were rated much worse than earlier ones.",
	BoundMoney:      "The score is lower, because its dear jobs were rated much worse than its cheap ones.",
	BoundAnchors:    "The score is lower, because anchors who bought from it rated it much worse than other buyers did.",
	BoundViewer:     "The score is lower, because the viewer bought from it and rated it much worse than other buyers did.",
	BoundYoung:      "The market is too young to check that praise, so it stays below the providers that an anchor has bought from and liked.",
	BoundHearsay:    "It has the rank that every provider starts with. Customers of the few providers that the anchors liked have reviewed it, but their word cannot be checked and only breaks ties.",
}

func (r *Ranking) summary(x Explanation, v verdict, postdated int) []string {
	var lines []string
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	switch {
	case x.Score.Reviews == 0:
		say("It has no verified reviews.")
	case x.Counted.Reviews == 0:
		say("No review carried weight.")
	default:
		say("%s by %s carried weight, for jobs of %s.",
			count(x.Counted.Reviews, "review"), count(x.Counted.Buyers, "buyer"), priceRange(x.MinAmount, x.MaxAmount))
		say("The weighted average rating is %.2f out of 1.", v.all.mean())
	}
	say("%s", boundSentences[x.Bound])
	if x.PassedOver.Reviews > 0 {
		say("The ranking passed over %s by %s without standing, since a provider can pay itself from any number of keys.",
			count(x.PassedOver.Reviews, "verified review"), count(x.PassedOver.Buyers, "buyer"))
	}
	if postdated > 0 {
		say("It leaves out %s dated after it was made.", count(postdated, "review"))
	}
	if !r.Anchored() {
		say("This ranking has no anchors. It relies on the busiest buyers, who could be fakes.")
	}
	return lines
}

func (r *Ranking) why(b *buyer) (Reason, string) {
	switch {
	case b.viewer:
		return ReasonAnchor, "This buyer is the viewer, who is an anchor in its own ranking."
	case b.anchor && r.Anchored():
		return ReasonAnchor, "This buyer is an anchor: the ranking trusts it outright."
	case b.anchor:
		return ReasonSeed, "This buyer is one of the busiest, and stands in for an anchor."
	case b.standing == 0 && len(r.trust.liked) <= r.trust.leftOut:
		return ReasonNoStanding, "Only anchors count until they have liked two providers."
	case b.standing == 0:
		return ReasonNoStanding, fmt.Sprintf("This buyer has bought from fewer than %d providers that trusted buyers liked.", r.trust.leftOut+1)
	case b.heed < 0.95:
		return ReasonDissent, fmt.Sprintf("This buyer often contradicts other trusted buyers, so it keeps %.0f%% of its voice.", 100*b.heed)
	case b.standing < 1:
		return ReasonStanding, fmt.Sprintf("This buyer has spent a little at providers that trusted buyers liked, which earns %.0f%% of a full voice.", 100*b.standing)
	}
	return ReasonStanding, "This buyer has a full voice, earned by spending at several providers that trusted buyers liked."
}

func count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

func priceRange(lowest, highest int64) string {
	sats := func(msat int64) string { return humanize.Commaf(float64(msat) / 1000) }
	switch {
	case lowest != highest:
		return sats(lowest) + " to " + sats(highest) + " sats"
	case lowest == 1000:
		return "1 sat"
	}
	return sats(lowest) + " sats"
}
