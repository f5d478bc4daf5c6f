package content

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/readback/readback/contract/expr"
)

// Libraries for workbooks give a cell as it is displayed, rounded and in the author's locale, or a date as a bare
// number. A check needs the value, and needs to know when there is none.

// maxUnpacked bounds the parts of a workbook that are read.
const maxUnpacked = 128 << 20

// workbook is an open file in the format of ECMA-376.
type workbook struct {
	archive  *zip.Reader
	grow     room
	unpacked uint64

	texts []string
	// styles says what a number stands for, by a cell's style.
	styles   []numberKind
	from1904 bool
	// uncalculated is set if the file leaves its formulas to whoever opens it. Some writers put 0 as each one's result.
	uncalculated bool
}

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:",attr"`
	Target string `xml:",attr"`
}

type sheetEntry struct {
	Name string `xml:"name,attr"`
	ID   string `xml:"id,attr"`
}

func (d *Decoder) workbook(data []byte, grow room) (expr.Value, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return expr.Value{}, errors.New("it is no whole .xlsx file; an .xls file, or one with a password, must be saved again as .xlsx")
	}
	w := &workbook{archive: archive, grow: grow}
	entries, parts, err := w.open()
	if err != nil {
		return expr.Value{}, err
	}
	var names, filled []string
	var chosen *sheet
	for _, entry := range entries {
		i := slices.IndexFunc(parts, func(r relationship) bool { return r.ID == entry.ID })
		if i < 0 {
			return expr.Value{}, fmt.Errorf("the sheet %q is missing from it", entry.Name)
		}
		if names = append(names, entry.Name); d.sheet != "" && d.sheet != entry.Name || path.Base(parts[i].Type) != "worksheet" {
			continue
		}
		s, err := w.sheet(parts[i].Target)
		if err != nil {
			return expr.Value{}, fmt.Errorf("sheet %q: %w", entry.Name, err)
		}
		if len(s.rows) > 0 || d.sheet != "" {
			chosen, filled = s, append(filled, entry.Name)
		}
	}
	switch {
	case len(filled) > 1:
		return expr.Value{}, fmt.Errorf("it has the sheets %q; name one, as in `sheet: NAME`", filled)
	case chosen == nil && d.sheet != "":
		return expr.Value{}, fmt.Errorf("it has no sheet %q%s", d.sheet, expr.Suggest(d.sheet, names))
	case chosen == nil:
		return expr.Value{}, errors.New("it is empty, with not even a header")
	}
	return d.sheetRecords(chosen, grow)
}

// open reads what the sheets share, and lists them with the workbook's parts.
func (w *workbook) open() ([]sheetEntry, []relationship, error) {
	top, err := w.relationships("")
	i := slices.IndexFunc(top, func(r relationship) bool { return path.Base(r.Type) == "officeDocument" })
	if err != nil || i < 0 {
		return nil, nil, errors.Join(errors.New("it is an archive, but no workbook"), err)
	}
	var book struct {
		Settings struct {
			From1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Formulas struct {
			Pending bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
		Sheets []sheetEntry `xml:"sheets>sheet"`
	}
	if err := w.unmarshal(top[i].Target, &book); err != nil {
		return nil, nil, err
	}
	w.from1904, w.uncalculated = book.Settings.From1904, book.Formulas.Pending
	parts, err := w.relationships(top[i].Target)
	for _, part := range parts {
		switch kind := path.Base(part.Type); {
		case err != nil:
		case kind == "sharedStrings":
			err = w.readTexts(part.Target)
		case kind == "styles":
			err = w.readStyles(part.Target)
		}
	}
	return book.Sheets, parts, err
}

// relationships lists the parts that one refers to, each by its full name.
func (w *workbook) relationships(of string) ([]relationship, error) {
	var list struct{ Relationship []relationship }
	dir, name := path.Split(of)
	err := w.unmarshal(dir+"_rels/"+name+".rels", &list)
	for i, r := range list.Relationship {
		if target, isFull := strings.CutPrefix(r.Target, "/"); isFull {
			list.Relationship[i].Target = target
		} else {
			list.Relationship[i].Target = path.Join(dir, target)
		}
	}
	return list.Relationship, err
}

// part unpacks one, unless its stated size is too great. The archive's reader holds it to that size.
func (w *workbook) part(name string) ([]byte, error) {
	i := slices.IndexFunc(w.archive.File, func(f *zip.File) bool { return strings.EqualFold(f.Name, name) })
	if i < 0 {
		return nil, fmt.Errorf("it lacks the part %s", name)
	}
	// Each counts for something, so that a great many empty ones end too.
	const least = 64 << 10
	size := min(w.archive.File[i].UncompressedSize64, maxUnpacked+1)
	if w.unpacked += max(size, least); w.unpacked > maxUnpacked {
		return nil, tooLarge("a workbook may unpack to %d MiB", maxUnpacked>>20)
	}
	if err := w.grow(int(size)); err != nil {
		return nil, err
	}
	r, err := w.archive.File[i].Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	return io.ReadAll(r)
}

func (w *workbook) unmarshal(name string, into any) error {
	const maxSettings = 8 << 20
	data, err := w.part(name)
	if err != nil {
		return err
	} else if len(data) > maxSettings {
		return tooLarge("%s may have %d MiB", name, maxSettings>>20)
	}
	tokens, err := xmlTokens(data)
	if err != nil {
		return err
	}
	return tokens.Decode(into)
}
