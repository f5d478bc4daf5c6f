package ingest_test

import (
	"strings"
	"testing"

	"github.com/readback/readback/ingest"
)

func TestLabelFile(t *testing.T) {
	const run = "5b0e6c1e-8f0a-5c57-9d3b-0c2f4a7e9b11"
	for _, text := range []string{
		"run,key,correct\nRUN,1,true\nRUN,2,false\n",
		"\ufeffCorrect;Key;Run;Note\r\nYES;1;" + strings.ToUpper(run) + ";fine\r\n\r\n0;2;RUN;\r\n",
		`{"run":"RUN","key":1,"correct":true}` + "\n" + `{"run":"RUN","key":"2","correct":false}`,
	} {
		got, err := ingest.LabelFile([]byte(strings.ReplaceAll(text, "RUN", run)))
		if err != nil || len(got) != 2 || got[0].Run != run || got[0].Key != "1" || !*got[0].Correct || *got[1].Correct {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"run,key,correct\nRUN,1,true\n\nRUN,2,\n": "line 4: correct must be",
		"run,key,correct\nseven,1,true\n":         "line 2: \"seven\" is not a run's id",
		"run,key\nRUN,1\n":                        `no column is called "correct"`,
		"run,key,correct\n":                       "no labels",
	} {
		if _, err := ingest.LabelFile([]byte(strings.ReplaceAll(text, "RUN", run))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
