package dashboards

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service"
)

func (d *Dashboard) contractsPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	list, err := service.ListContracts.Call(r.Context(), d.service, by, struct{}{})
	if err != nil {
		return err
	}
	return d.render(w, r, by, page{Title: "Contracts", Section: "/contracts"}, contractsView(list.Contracts))
}

type contractData struct {
	rpc.ContractVersions
	// Shown and Against index Versions. Against is past its end when there is nothing to compare with.
	Shown, Against int
	YAML           string
	Diff           []*udiff.Hunk
}

func (c contractData) label(index int) string {
	return fmt.Sprintf("Version %d", len(c.Versions)-index)
}

func (c contractData) index(digest string) (int, error) {
	i := slices.IndexFunc(c.Versions, func(v readback.Contract) bool { return v.Digest == digest })
	if i < 0 {
		return 0, readback.Problemf(http.StatusNotFound, "this contract has no version %.100q", digest)
	}
	return i, nil
}

func (d *Dashboard) contractPage(w http.ResponseWriter, r *http.Request, by readback.Token) (err error) {
	ctx, name := r.Context(), r.PathValue("name")
	var c contractData
	if c.ContractVersions, err = service.ListContractVersions.Call(ctx, d.service, by, service.ByName{Name: name}); err != nil {
		return err
	}
	if c.Shown, err = c.index(cmp.Or(r.FormValue("version"), c.Current)); err != nil {
		return err
	}
	c.Against = c.Shown + 1
	if digest := r.FormValue("against"); digest != "" {
		if c.Against, err = c.index(digest); err != nil {
			return err
		}
	}
	if c.YAML, err = d.contractText(ctx, by, c.Versions[c.Shown]); err != nil {
		return err
	}
	if c.Against < len(c.Versions) {
		before, err := d.contractText(ctx, by, c.Versions[c.Against])
		if err != nil {
			return err
		}
		if c.Diff, err = contractDiff(before, c.YAML); err != nil {
			return err
		}
	}
	return d.render(w, r, by, page{Title: name, Section: "/contracts", Assets: []string{"contracts.css"}}, contractView(c, c.Versions[c.Shown]))
}

func (d *Dashboard) contractText(ctx context.Context, by readback.Token, version readback.Contract) (string, error) {
	canonical, err := service.GetContract.Call(ctx, d.service, by, service.ByName{Name: version.Digest})
	if err != nil {
		return "", err
	}
	return contractYAML(canonical)
}

func contractPath(name string) string { return "/contracts/" + url.PathEscape(name) }

func contractVersionPath(name, digest string) string {
	return contractPath(name) + "?version=" + url.QueryEscape(digest)
}

func contractParams(c readback.Contract) string {
	return cmp.Or(strings.Join(slices.Sorted(maps.Keys(c.Params)), ", "), "–")
}
