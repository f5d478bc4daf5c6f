package dashboards

import (
	"net/http"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service"
)

func (d *Dashboard) rejectedPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	filter := rpc.RejectionFilter{Token: strings.TrimSpace(r.FormValue("token"))}
	list, err := service.ListRejected.Call(r.Context(), d.service, by, filter)
	if err != nil {
		return err
	}
	return d.render(w, r, by, page{Title: "Rejected", Section: "/rejected", Assets: []string{"rejected.css"}}, rejectedView(list, filter.Token))
}

var transportNames = map[rpc.Transport]string{rpc.TransportHTTP: "HTTP", rpc.TransportGRPC: "gRPC", rpc.TransportNATS: "NATS"}
