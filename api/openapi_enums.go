package api

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/lineage/prov"
)

// An enum is a type of the vocabulary that has a closed set of names.
type enum struct {
	of, provider reflect.Type
	names        []any
}

func enumOf[T any](values ...T) enum {
	e := enum{of: reflect.TypeFor[T](), provider: reflect.TypeFor[enumSchema[T]]()}
	for _, v := range values {
		e.names = append(e.names, fmt.Sprint(v))
	}
	return e
}

// enumSchema stands in for T, which keeps huma out of the vocabulary.
type enumSchema[T any] struct{}

// Schema lists T's names.
func (enumSchema[T]) Schema(r huma.Registry) *huma.Schema {
	e := enums[slices.IndexFunc(enums, func(e enum) bool { return e.of == reflect.TypeFor[T]() })]
	r.Map()[e.of.Name()] = &huma.Schema{Type: huma.TypeString, Enum: e.names}
	return &huma.Schema{Ref: schemaPath + e.of.Name()}
}

var enums = []enum{
	enumOf(readback.Verified, readback.Refuted, readback.Unknown),
	enumOf(readback.Pass, readback.Fail, readback.Undecided),
	enumOf(readback.Promote, readback.Hold, readback.Demote),
	enumOf(readback.Unchanged, readback.Changed, readback.ChangeBaseline, readback.ChangeUnknown),
	enumOf(prov.Asserted, prov.Observed),
	enumOf(rpc.LinkObserved, rpc.LinkAsserted, rpc.LinkUntraced),
	enumOf(readback.Reasons()...),
	enumOf(readback.BasisPaged, readback.BasisCounted, readback.BasisPlain, readback.BasisDeclared, readback.BasisProtocol, readback.BasisUnproven),
	enumOf(readback.FreshDirect, readback.FreshAskedAgain, readback.FreshMaxAge),
	enumOf(readback.StateOpen, readback.StateVerifying, readback.StateFinished),
	enumOf(readback.StatusDone, readback.StatusFailed, readback.StatusUnknown),
	enumOf(readback.InferredFromExit, readback.InferredFromStop),
	enumOf(readback.RoleAdmin, readback.RoleAgent, readback.RoleOpener, readback.RoleReviewer, readback.RoleWorker, readback.RoleMetrics),
	enumOf(readback.DoubtUnresolved, readback.DoubtPending, readback.DoubtEmpty, readback.DoubtUnproven, readback.DoubtBaseline, readback.DoubtMoved, readback.DoubtError),
	enumOf(readback.CauseAlreadyTrue, readback.CauseUnobserved, readback.CauseIdle, readback.CauseUnloadable),
	enumOf(readback.NewShown, readback.NewAlreadyTrue, readback.NewAccepted, readback.NewUndecided, readback.NewUnread, readback.NewNeedsClaim, readback.NewOpenedByClaim),
	enumOf(readback.AccountGiven, readback.AccountMissing, readback.AccountPartial, readback.AccountUnnamed, readback.AccountUnread,
		readback.AccountRefused, readback.AccountStray),
	enumOf(readback.PermissionAllow, readback.PermissionDeny, readback.PermissionRepeat),
	enumOf(readback.DenialForbidden, readback.DenialNotAllowed, readback.DenialQuota, readback.DenialClaimed,
		readback.DenialExpired, readback.DenialRefuted, readback.DenialUnasked),
	enumOf(readback.AnswerAct, readback.AnswerEscalate),
	enumOf(readback.ReviewConfirm, readback.ReviewOverturn, readback.ReviewReread),
	enumOf(readback.EffectsUnobserved, readback.EffectsSelfReported, readback.EffectsJournalled),
	enumOf(readback.SlotScheduled, readback.SlotCatchUp, readback.SlotExtra, readback.SlotMissed),
	enumOf(readback.RetiredReplaced, readback.RetiredEdited, readback.RetiredSemantics, readback.RetiredRestored),
	enumOf(readback.ExcludedUnregistered, readback.ExcludedNegative, readback.ExcludedOpenedByClaim,
		readback.ExcludedRepeat, readback.ExcludedAlreadyTrue, readback.ExcludedUnscheduled, readback.ExcludedOtherAgent, readback.ExcludedUnsettled,
		readback.ExcludedIdle),
}
