package imap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/reading"
)

const (
	maxMessages = 10_000
	// fetchBatch keeps a command's list of ids within the line that servers accept.
	fetchBatch = 500
)

var (
	errCut      = reading.Unresolvedf(readback.ReasonIncomplete, "the server left messages out, or some were deleted during the read")
	errTooLarge = reading.Unresolvedf(readback.ReasonTooLarge, "the search finds more than %d messages, %d MiB of text or %d MiB in all; narrow it, as with since",
		maxMessages, reading.MaxPageBytes>>20, reading.MaxSourceBytes>>20)
)

func (q query) read(client *imapclient.Client, meter *reading.Meter) ([]message, error) {
	name, err := folderName(client, q.folder)
	if err != nil {
		return nil, err
	}
	// This is EXAMINE, under which the server itself changes no flag.
	folder, err := client.Select(name, &imap.SelectOptions{ReadOnly: true}).Wait()
	if err != nil || folder.NumMessages == 0 {
		return nil, err
	}
	uids, err := search(client, folder, q.criteria)
	if err != nil {
		return nil, err
	}
	var messages []message
	var size int64
	for batch := range slices.Chunk(uids, fetchBatch) {
		heads, err := client.Fetch(imap.UIDSetNum(batch...), &imap.FetchOptions{UID: true, Flags: true, InternalDate: true, RFC822Size: true}).Collect()
		if err != nil {
			return nil, err
		}
		byUID := map[imap.UID]*imapclient.FetchMessageBuffer{}
		for _, m := range heads {
			if !m.InternalDate.IsZero() {
				byUID[m.UID] = m
			}
		}
		for _, uid := range batch {
			if m := byUID[uid]; m == nil {
				return nil, errCut
			} else if !m.InternalDate.Before(q.since) {
				size += m.RFC822Size
				messages = append(messages, message{uid: uid, ID: fmt.Sprintf("%d-%d", folder.UIDValidity, uid), Received: m.InternalDate.UTC(), Flags: lasting(m.Flags)})
			}
		}
	}
	if size > reading.MaxSourceBytes {
		return nil, errTooLarge
	}
	room := &room{meter: meter}
	for batch := range slices.Chunk(messages, fetchBatch) {
		if err := fetchContents(client, batch, room); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// folderName finds the folder that has a role, such as \Sent, which each provider and language calls something else.
func folderName(client *imapclient.Client, written string) (string, error) {
	if !strings.HasPrefix(written, `\`) {
		return written, nil
	}
	caps := client.Caps()
	folders, err := client.List("", "*", &imap.ListOptions{ReturnSpecialUse: caps.Has(imap.CapSpecialUse) && caps.Has(imap.CapListExtended)}).Collect()
	if err != nil {
		return "", err
	}
	var all, found []string
	for _, folder := range folders {
		if all = append(all, folder.Mailbox); slices.ContainsFunc(folder.Attrs, func(role imap.MailboxAttr) bool { return strings.EqualFold(string(role), written) }) {
			found = append(found, folder.Mailbox)
		}
	}
	if len(found) != 1 {
		return "", reading.Unresolvedf(readback.ReasonIncomplete, "%d folders have the role %s; write the name of one of these: %s", len(found), written, strings.Join(all, ", "))
	}
	return found[0], nil
}

// search gives the matches among the messages that the folder had when it was opened. Some servers look
// through only a part of a large folder, so those that match and those that do not must add up to all.
func search(client *imapclient.Client, folder *imap.SelectData, criteria imap.SearchCriteria) ([]imap.UID, error) {
	// A Stop of 0 stands for the last.
	present := []imap.UIDSet{{{Start: 1, Stop: max(folder.UIDNext, 1) - 1}}}
	criteria.UID = present
	// The second waits for the first, as their answers look alike and could come in either order.
	found, err := client.UIDSearch(&criteria, nil).Wait()
	if err != nil {
		return nil, err
	}
	others, err := client.UIDSearch(&imap.SearchCriteria{UID: present, Not: []imap.SearchCriteria{criteria}}, &imap.SearchOptions{ReturnCount: client.Caps().Has(imap.CapESearch)}).Wait()
	switch {
	case err != nil:
		return nil, err
	case listed(found)+max(listed(others), int64(others.Count)) != int64(folder.NumMessages):
		return nil, errCut
	case listed(found) > maxMessages:
		return nil, errTooLarge
	}
	return found.AllUIDs(), nil
}

// listed counts a search's messages without spelling out its ranges, which may be of any length.
func listed(found *imap.SearchData) (count int64) {
	ranges, _ := found.All.(imap.UIDSet)
	for _, r := range ranges {
		count += int64(r.Stop) - int64(r.Start) + 1
	}
	return count
}

// lasting drops \Recent, which depends on who else has looked.
func lasting(flags []imap.Flag) []imap.Flag {
	return slices.DeleteFunc(slices.Sorted(slices.Values(flags)), func(flag imap.Flag) bool { return strings.EqualFold(string(flag), `\Recent`) })
}

// fetchContents fills in each message as it streams past, so that no attachment is held.
func fetchContents(client *imapclient.Client, messages []message, room *room) error {
	var uids imap.UIDSet
	wanted := map[imap.UID]*message{}
	for i, m := range messages {
		uids.AddNum(m.uid)
		wanted[m.uid] = &messages[i]
	}
	fetch := client.Fetch(uids, &imap.FetchOptions{UID: true, BodySection: []*imap.FetchItemBodySection{{Peek: true}}})
	var unreadable error
	for fetched := fetch.Next(); fetched != nil; fetched = fetch.Next() {
		var uid imap.UID
		var found *content
		var err error
		for item := fetched.Next(); item != nil; item = fetched.Next() {
			switch item := item.(type) {
			case imapclient.FetchItemDataUID:
				uid = item.UID
			case imapclient.FetchItemDataBodySection:
				// A server may give an empty text for a message that has just been deleted.
				if item.Literal != nil && item.Literal.Size() > 0 && unreadable == nil {
					found, err = parse(item.Literal, room)
				}
			}
		}
		if m := wanted[uid]; m != nil && err != nil {
			unreadable = cannotRead(m, err)
		} else if m != nil && found != nil {
			m.content = *found
			delete(wanted, uid)
		}
	}
	if err := cmp.Or(fetch.Close(), unreadable); err != nil || len(wanted) == 0 {
		return err
	}
	return errCut
}

func cannotRead(m *message, err error) error {
	if _, ours := errors.AsType[*contract.Unresolved](err); ours {
		return err
	}
	return reading.Unresolvedf(readback.ReasonWrongType, "the message received at %s is malformed; narrow the search to leave it out: %v", m.Received.Format(time.RFC3339), err)
}
