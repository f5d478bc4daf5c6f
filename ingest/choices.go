package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/csvrows"
)

// A choice holds only identifiers, so that a sentence from a page is refused and never kept.
var identifier = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:/-]{0,63}$`)

// CheckIdentifier checks a choice's key, operation or target class. It does not quote what it refuses.
func CheckIdentifier(field, value string) error {
	if !identifier.MatchString(value) {
		return invalid("%s must be 1 to 64 letters, digits and _ . : / -, starting with a letter or digit; it is a name, not text from a page", readback.Ours(field))
	}
	return nil
}

// CheckChoice checks a typed choice.
func CheckChoice(c readback.ChoiceRequest) error {
	for _, p := range []*float64{c.Confidence, c.TargetConfidence} {
		if p != nil && (*p < 0 || *p > 1) {
			return invalid("a confidence must be from 0 to 1, such as 0.82, not %v", *p)
		}
	}
	err := cmp.Or(CheckIdentifier("key", c.Key), CheckIdentifier("operation", c.Operation))
	if err == nil && c.Target != "" {
		err = CheckIdentifier("target", c.Target)
	}
	return err
}

// Labels checks labels and puts their runs' ids in canonical form.
func Labels(labels []rpc.Label) error {
	if len(labels) == 0 {
		return invalid("there are no labels")
	}
	for i, label := range labels {
		run, err := RunID(string(label.Run))
		if err = cmp.Or(err, CheckIdentifier("key", label.Key)); err == nil && label.Correct == nil {
			err = invalid("correct is missing; it must be true or false")
		}
		if err != nil {
			return label.Blame(i, err)
		}
		labels[i].Run = run
	}
	return nil
}

var labelWords = map[string]bool{
	"true": true, "yes": true, "y": true, "1": true, "1.0": true, "correct": true,
	"false": false, "no": false, "n": false, "0": false, "0.0": false, "wrong": false,
}

// LabelFile reads CSV or JSON Lines with the columns run, key and correct. Other columns are ignored.
func LabelFile(data []byte) ([]rpc.Label, error) {
	table, err := csvrows.ReadRecords(data)
	if err != nil {
		return nil, err
	}
	run, runErr := table.Column("run")
	key, keyErr := table.Column("key")
	correct, correctErr := table.Column("correct")
	if err := cmp.Or(runErr, keyErr, correctErr); err != nil {
		return nil, err
	}
	labels := make([]rpc.Label, len(table.Rows))
	for i, row := range table.Rows {
		value, known := labelWords[strings.ToLower(row.Cells[correct])]
		if !known {
			return nil, fmt.Errorf("line %d: correct must be true or false (or yes or no, 1 or 0), not %.100q", row.Line, row.Cells[correct])
		}
		labels[i] = rpc.Label{Run: readback.RunID(row.Cells[run]), Key: row.Cells[key], Correct: &value, Line: row.Line}
	}
	if len(labels) == 0 {
		return nil, errors.New("it has a header and no labels")
	}
	return labels, Labels(labels)
}
