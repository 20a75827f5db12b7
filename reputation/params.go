package reputation

// Version names the algorithm and its parameters. It changes whenever the
// same reviews could give another score.
const Version = "1"

// Parameters returns the constants of this Version, for publication.
func Parameters() map[string]float64 {
	return map[string]float64{"anchor_voice": 5}
}
