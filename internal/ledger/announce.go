package ledger

import (
	"log/slog"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/service/views"
	"github.com/readback/readback/internal/wire"
)

// An announcer publishes news, as a best effort. Whoever must not miss any asks for the run, or follows the log.
type announcer struct {
	nats      *nats.Conn
	listeners func(subject string) int
	log       *slog.Logger
}

func (a announcer) receipt(to readback.Token, r *record.Record) {
	subject := rpc.SubjectReceipts.For(to.Name) + "." + string(r.ID)
	if a.listeners == nil || a.listeners(subject) != 0 {
		a.run(subject, to, r)
	}
}

func (a announcer) slot(to readback.Token, r *record.Record) {
	a.run(rpc.SubjectSlots.For(to.Name), to, r)
}

func (a announcer) run(subject string, to readback.Token, r *record.Record) {
	a.publish(subject, authority.View(to, views.Shareable(&r.Run)))
}

func (a announcer) decision(d rpc.SignedDecision) {
	// A family's name may have two dots in a row or end in one, and a subject may not.
	name := strings.Join(strings.FieldsFunc(d.Family, func(r rune) bool { return r == '.' }), ".")
	a.publish(rpc.SubjectDecisions.For(name), d)
}

func (a announcer) publish(subject string, news any) {
	data, err := wire.Marshal(news)
	if err == nil {
		err = a.nats.Publish(subject, data)
	}
	if err != nil {
		a.log.Warn("an announcement was not sent", "subject", subject, "cause", err)
	}
}
