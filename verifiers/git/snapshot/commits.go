package snapshot

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MaxCommits is the longest list of commits that a State has.
const MaxCommits = 1000

// Commit is what a commit says of itself.
type Commit struct {
	ID      string    `json:"id"`
	Subject string    `json:"subject"`
	Message string    `json:"message"`
	Author  string    `json:"author"`
	Email   string    `json:"email"`
	At      time.Time `json:"at"`
}

// commits gives those of head that since does not have, or nil if they cannot all be given. Either may be "" for no commit.
func (g git) commits(ctx context.Context, since, head string) []Commit {
	commits := []Commit{}
	if head == "" || head == since {
		return commits
	}
	args := []string{"log", "-z", "--format=%H%x00%s%x00%B%x00%an%x00%ae%x00%ct", "--max-count=" + strconv.Itoa(MaxCommits+1), head}
	if objectID.MatchString(since) {
		args = append(args, "^"+since)
	} else if since != "" {
		return nil
	}
	out, err := g.run(ctx, append(args, "--")...)
	const fields = 6
	all := records(strings.ToValidUTF8(out, "\ufffd"))
	if err != nil || len(all)%fields != 0 || len(all) > MaxCommits*fields {
		return nil
	}
	for f := range slices.Chunk(all, fields) {
		seconds, _ := strconv.ParseInt(f[5], 10, 64)
		commits = append(commits, Commit{ID: f[0], Subject: f[1], Message: strings.TrimSpace(f[2]), Author: f[3], Email: f[4], At: time.Unix(seconds, 0).UTC()})
	}
	return commits
}
