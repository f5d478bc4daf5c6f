package launch

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/present/say"
)

const (
	// maxFeedback is far below what a system allows one variable.
	maxFeedback = 4000
	maxStatus   = 100
)

// A briefing is what the child is told for one attempt.
type briefing struct {
	attempt                int
	feedback               string
	outputFile, statusFile string
}

// brief takes the run as its agent sees it. Each attempt has new files, so none is claimed with what another left.
func (p *Program) brief(seen readback.Run) (briefing, error) {
	folder, err := os.MkdirTemp(p.folder, "attempt-")
	b := briefing{attempt: max(seen.NextAttempt(), 1), outputFile: filepath.Join(folder, "output.json"), statusFile: filepath.Join(folder, "status")}
	if seen.MayRetry() {
		b.feedback = say.Clip(say.Plain(seen.Summary), maxFeedback)
	}
	return b, err
}

func (b briefing) variables() []string {
	return []string{
		"READBACK_OUTPUT_FILE=" + b.outputFile, "READBACK_STATUS_FILE=" + b.statusFile,
		"READBACK_ATTEMPT=" + strconv.Itoa(b.attempt), "READBACK_FEEDBACK=" + b.feedback,
		"READBACK_INSTRUCTIONS=Your work will be checked. Before you exit, write one word to the file " + b.statusFile +
			": done if you did the work, failed if you did not or gave up, unknown if you cannot tell. Otherwise exit status 0 is taken for done.",
	}
}

// status gives what the child stated, or else what its exit stands for.
func (b briefing) status(ofExit readback.Status, warn func(format string, args ...any)) (readback.Status, readback.Inference) {
	stated, err := readStatus(b.statusFile)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return ofExit, readback.InferredFromExit
	case err != nil:
		warn("claiming unknown, because of what is in $READBACK_STATUS_FILE: %v", err)
		return readback.StatusUnknown, readback.InferredFromExit
	}
	return stated, ""
}

func readStatus(path string) (readback.Status, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxStatus))
	if err != nil {
		return "", err
	}
	status := readback.Status(strings.ToLower(strings.TrimSpace(string(text))))
	return status, ingest.CheckStatus(status)
}
