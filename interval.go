package readback

// Interval describes a version tuple's error rate over its agents' runs, whether or not they could promote it. It earns nothing.
type Interval struct {
	// Runs are the finished ones, and Refuted and Unknown are among them.
	Runs    int `json:"runs"`
	Refuted int `json:"refuted"`
	Unknown int `json:"unknown"`
	// Lower takes only the refuted runs as errors. Upper also takes the unknown and the unfinished ones.
	Lower float64 `json:"lower"`
	Upper float64 `json:"upper"`
}
