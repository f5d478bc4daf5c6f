package service

import (
	"context"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service/authority"
)

// ListDeliveries says how far each of this server's destinations has followed the log.
var ListDeliveries = declare(operation[struct{}, rpc.DeliveryList]{
	name: "list-deliveries", summary: "Read each destination's lag and last error",
	who:   who{action: authority.ReadAll},
	route: "GET /v1/deliveries",
	do: func(ctx context.Context, s *Service, _ token, _ struct{}) (list rpc.DeliveryList, err error) {
		list.Deliveries = []rpc.Delivery{}
		for _, name := range s.Destinations {
			cursor, err := s.Ledger.Cursor(ctx, name)
			if err != nil {
				return list, err
			}
			list.Deliveries = append(list.Deliveries, cursor.Delivery)
		}
		return list, nil
	},
})
