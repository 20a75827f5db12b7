package reputation

// Version names the algorithm and its parameters. It changes whenever the
// same reviews could give another score.
const Version = "1"

// Money is counted in jobs: multiples of the price that anchors typically pay.
const (
	halfLifeDays       = 180
	recentHalfLifeDays = 4
	maxJobs            = 2 // one buyer's reviews of one provider count as at most this many

	seeds       = 20 // buyers who stand in for anchors where there are none
	anchorVoice = 3  // other buyers have at most 1

	wellAnchored  = 12    // liked providers
	maxLeftOut    = 3     // of the providers that vouch for a buyer
	likedLeeway   = 8     // how far a liked provider's revenue may outgrow its credit
	maxGain       = 8     // standing that a provider hands out, per unit of credit
	broadShopper  = 15    // providers
	witnessQuorum = 12    // jobs
	tokenPayment  = 0.2   // jobs; a smaller payment makes no witness
	hearsayWeight = 0.004 // too little to change a Rank

	maxBacking    = 100 // jobs, for one buyer
	minProof      = 100 // jobs of backing that can move a score all the way
	proofBuyers   = 9   // or that of this many typical buyers, if it is more
	anchorBacking = 20  // jobs; used only to find the consensus

	dissentRounds = 2
	freeDissent   = 0.15
	dissentPerJob = 0.1

	unreviewed    = 0.21
	doubt         = 0.5 // reviews' worth of the unreviewed score in every score
	anchorSlack   = 0.4
	moneySlack    = 0.5
	recentSlack   = 0.8
	recentBacking = 4 // jobs of backing that make one recent review

	usualRating    = 0.7
	usualWeight    = 1
	maxUnheardDown = 3 // complaints without a voice that lower Expected
)

// Parameters returns the constants of this Version, for publication.
func Parameters() map[string]float64 {
	return map[string]float64{
		"half_life_days": halfLifeDays, "recent_half_life_days": recentHalfLifeDays, "max_jobs": maxJobs,
		"seeds": seeds, "anchor_voice": anchorVoice,
		"well_anchored": wellAnchored, "max_left_out": maxLeftOut, "liked_leeway": likedLeeway, "max_gain": maxGain,
		"broad_shopper": broadShopper, "witness_quorum": witnessQuorum, "token_payment": tokenPayment,
		"hearsay_weight": hearsayWeight,
		"max_backing":    maxBacking, "min_proof": minProof, "proof_buyers": proofBuyers, "anchor_backing": anchorBacking,
		"dissent_rounds": dissentRounds, "free_dissent": freeDissent, "dissent_per_job": dissentPerJob,
		"unreviewed": unreviewed, "doubt": doubt, "anchor_slack": anchorSlack, "money_slack": moneySlack,
		"recent_slack": recentSlack, "recent_backing": recentBacking,
		"usual_rating": usualRating, "usual_weight": usualWeight, "max_unheard_down": maxUnheardDown,
	}
}
