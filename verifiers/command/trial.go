package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/readback/readback/internal/sandbox"
	"github.com/readback/readback/internal/testreport"
)

const (
	// maxOutput is how much of the end of a command's output is kept.
	maxOutput = 4 << 10
	// reportsVariable names the folder for JUnit reports. It starts empty, so no report of another run can pass for this one's.
	reportsVariable = "REPORTS"
	// theCommand names a failure that is no test's.
	theCommand = "(the command)"
)

// environment keeps the runners off the network, and from answering with the results of an earlier run.
var environment = []string{"GOFLAGS=-count=1", "GOPROXY=off", "CARGO_NET_OFFLINE=true", "npm_config_offline=true", "npm_config_update_notifier=false"}

// A trial is one run of the command on one tree.
type trial struct {
	exitStatus int
	output     string
	// stdout is all of standard output, and is kept only for a source with `as`.
	stdout []byte
	tests  []testreport.Test
	// cut says why there is no whole report. The only test is then theCommand.
	cut error
}

func (t trial) failed() bool {
	return slices.ContainsFunc(t.tests, func(t testreport.Test) bool { return t.Result == testreport.Fail })
}

// runTrial gives an error only if the command did not come to its own end.
func runTrial(ctx context.Context, box *sandbox.Box, s *source) (t trial, err error) {
	var stdout bytes.Buffer
	var both, complaints tail
	if t.exitStatus, err = box.Run(ctx, s.run, io.MultiWriter(&stdout, &both), io.MultiWriter(&complaints, &both)); err != nil {
		if _, limited := errors.AsType[*sandbox.LimitError](err); limited {
			err = fmt.Errorf("%w; its output ends: %s", err, ending(both.String()))
		}
		return t, err
	}
	if t.output = both.String(); s.report == "" {
		if s.decoder.Format != "" {
			t.stdout = stdout.Bytes()
		}
		return t, nil
	}
	report := stdout.String()
	if s.report == testreport.JUnit {
		report, t.cut = readReports(box.Folders[reportsVariable])
	}
	if t.cut == nil {
		t.tests, t.cut = s.report.Read(report, box.WorkDir())
	}
	failure := testreport.Test{Name: theCommand, Result: testreport.Fail, Group: true}
	said := strings.TrimSpace(complaints.String())
	if said == "" {
		said = t.output
	}
	switch {
	case t.cut != nil:
		t.cut = fmt.Errorf("%w; it exited with status %d, and its output ends: %s", t.cut, t.exitStatus, ending(said))
		failure.Why = t.cut.Error()
	case t.exitStatus != 0 && len(t.tests) > 0 && !t.failed():
		failure.Why = fmt.Sprintf("no test failed, but it exited with status %d; its output ends: %s", t.exitStatus, ending(said))
	default:
		return t, nil
	}
	t.tests = append(t.tests, failure)
	return t, nil
}

// readReports joins the XML files under a folder that the command could write to, and follows no link.
func readReports(dir string) (string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	var all []byte
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".xml") || entry.IsDir() {
			return err
		}
		if info, err := entry.Info(); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || int64(len(all))+info.Size() > sandbox.DefaultOutput {
			return fmt.Errorf("the report %s is empty, too large or no plain file", name)
		}
		text, err := root.ReadFile(name)
		all = append(all, text...)
		return err
	})
	if err == nil && all == nil {
		err = errors.New("there is no report: no .xml file was written to the folder $" + reportsVariable)
	}
	return string(all), err
}

// A tail keeps the end of what is written to it.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p[max(0, len(p)-maxOutput):]...)
	t.kept = t.kept[max(0, len(t.kept)-maxOutput):]
	return len(p), nil
}

func (t *tail) String() string { return strings.ToValidUTF8(string(t.kept), "") }

func ending(output string) string {
	return fmt.Sprintf("%q", testreport.Brief(output[max(0, len(output)-300):]))
}
