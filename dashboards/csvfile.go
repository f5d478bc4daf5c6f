package dashboards

import (
	"encoding/csv"
	"io"
	"net/http"
)

// A csvFile is a download that is sent as its rows are found.
type csvFile struct{ out *csv.Writer }

func newCSVFile(w http.ResponseWriter, name string, columns []string) *csvFile {
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	// Without the byte order mark, Excel reads the file in the local code page.
	_, _ = io.WriteString(w, "\ufeff") // a reader who has left fails the next add too
	f := &csvFile{csv.NewWriter(w)}
	_ = f.out.Write(columns)
	return f
}

func (f *csvFile) add(rows [][]string) error { return f.out.WriteAll(rows) }

// abort breaks the connection, which makes the download fail, where ending it would pass part of the list off as all.
func (*csvFile) abort() { panic(http.ErrAbortHandler) }
