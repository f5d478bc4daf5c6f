package bus

// PastSilence is longer than a caller waits without a heartbeat.
const PastSilence = silence + heartbeat

// Cancel ends the handlers' context, and leaves the subscriptions in place.
func (s *Server) Cancel() { s.cancel() }
