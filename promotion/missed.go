package promotion

// placedMisses is how many slots of one outage get an ordinal. It is enough to fire the blind alarm at any budget up to 99%.
const placedMisses = 1000

// Miss adds slots that were never run, each as Unknown. The first takes the next ordinal.
// Its cost does not grow with the outage.
func (t *Tally) Miss(slots int) {
	placed := min(slots, placedMisses)
	for range placed {
		t.Finish(t.Open(), Unknown)
	}
	t.Unplaced += slots - placed
}
