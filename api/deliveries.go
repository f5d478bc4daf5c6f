package api

import (
	"context"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service/authority"
)

// Deliveries says how far each of this server's destinations has followed the log.
func (s *Service) Deliveries(ctx context.Context, by readback.Token) (list rpc.DeliveryList, err error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return list, err
	}
	list.Deliveries = []rpc.Delivery{}
	for _, name := range s.Destinations {
		cursor, err := s.Ledger.Cursor(ctx, name)
		if err != nil {
			return list, err
		}
		list.Deliveries = append(list.Deliveries, cursor.Delivery)
	}
	return list, nil
}

func (r router) deliveryRoutes() {
	route(r, "GET /v1/deliveries", "list-deliveries", "Read each destination's lag and last error", func(ctx context.Context, by token, _ *struct{}) (*reply[rpc.DeliveryList], error) {
		return ok(r.Deliveries(ctx, by))
	})
}
