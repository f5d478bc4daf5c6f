package dashboards

import (
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/receipts"
)

// A signedRecord is a registration or a decision in the log, with what came of checking it.
type signedRecord struct {
	// Leaf is empty unless the signature holds.
	receipts.Leaf
	index          uint64
	signature, log proof
	// now is how its registration stands today.
	now *readback.Standing
}

func signedURL(leaf uint64) string { return "/signed/" + strconv.FormatUint(leaf, 10) }

func (s signedRecord) title() string {
	switch {
	case s.Decision != nil:
		return "Signed decision"
	case s.Registration != nil:
		return "Signed registration"
	}
	return "A record that does not verify"
}

// about names the registration that it is, or belongs to.
func (s signedRecord) about() (family string, number int) {
	if s.Decision != nil {
		return s.Decision.Family, s.Decision.Registration
	}
	return s.Registration.Family, s.Registration.Number
}

func (s signedRecord) checkCommands() string {
	family, _ := s.about()
	return strings.Join(say.LeafCommands(family, s.index), "\n")
}

// leafOf gives the bundle that the address names.
func (d *Dashboard) leafOf(r *http.Request, by readback.Token) (index uint64, bundle []byte, _ error) {
	index, err := strconv.ParseUint(r.PathValue("leaf"), 10, 64)
	if err != nil || index == math.MaxUint64 {
		return 0, nil, noSuchPage(nil, r, by)
	}
	page, err := service.ListLeaves.Call(r.Context(), d.service, by, service.SizeRange{From: index, To: index + 1})
	if err != nil {
		return 0, nil, err
	}
	if len(page.Leaves) != 1 {
		return 0, nil, readback.Problemf(http.StatusInternalServerError, "the store has lost leaf %d of the log; run `readback audit`", index)
	}
	return index, page.Leaves[0], nil
}

func (d *Dashboard) signedPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	index, bundle, err := d.leafOf(r, by)
	if err != nil {
		return err
	}
	head, size, err := d.service.LogHead(r.Context(), by)
	if err != nil {
		return err
	}
	inclusion, err := service.ProveInclusion.Call(r.Context(), d.service, by, service.InclusionInput{Leaf: index, Size: size})
	if err != nil {
		return err
	}
	s := signedRecord{index: index, log: logProof(head.Prove(receipts.Logged{Bundle: bundle, Proof: inclusion}, index), inclusion)}
	s.Leaf, err = head.Keys.OpenLeaf(index, bundle)
	s.signature = proofOf(err, "It is by the key that was in force.")
	if err == nil {
		if s.Decision == nil && s.Registration == nil {
			return readback.Problemf(http.StatusNotFound, "leaf %d of the log is neither a registration nor a decision", index)
		}
		name, number := s.about()
		family, err := service.GetFamily.Call(r.Context(), d.service, by, service.ByName{Name: name})
		if err != nil {
			return err
		}
		if s.now, err = chooseStanding(family, strconv.Itoa(number), ""); err != nil {
			return err
		}
	}
	return d.render(w, r, by, page{Title: s.title(), Section: "/registrations", Assets: standingAssets}, signedView(s, d.service.Clock.Now()))
}

func (d *Dashboard) signedBundle(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	index, bundle, err := d.leafOf(r, by)
	if err != nil {
		return err
	}
	return sendRunFile(w, say.LeafFile(index), bundle)
}
