// Package paging tells whether a list in a reply has all of its rows. [Terms.Prove] does so as a reply is read,
// and [Terms.Admit] marks what is left unproven when evidence is judged.
//
// Both rest on tables of what names usually mean. A name that is not in them has no [Role], and is taken as a possible marker of
// further rows, so a gap in these tables can hold a list back but cannot let a part of one pass.
package paging

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Role is what a well-known field says about further rows.
type Role uint8

// The roles. A vague name is also an ordinary word, and has its role only in a listing.
const (
	Unknown    Role = iota
	Container       // holds paging fields on behalf of its parent
	Rows            // holds a page's items
	MoreFlag        // true: there is more; false: there is not, whatever tokens remain
	LastFlag        // false: there is more
	Token           // set: there is more
	VagueToken      // likewise
	Offset          // as text, a token; as a number, how many rows were skipped
	VagueLast       // false: there is more. Anything else may be a link to the last page
	CutFlag         // set: rows are missing, whatever is said of further pages
	Relation        // names what the link that it is part of leads to
	Earlier         // set: there are rows before these
	Trouble         // set: the rows may have holes
	Total           // the number of rows on all pages
	VagueTotal      // likewise
	Count           // the number of rows, on this page or on all
	PageNumber      // counts from 0 or 1
	PageCount       // the number of pages
	PageSize        // the most rows that a page holds
	SyncToken       // is sent with the last page only
	Outcome         // says how the request went
	AboutReply      // harmless wherever it stands
	AboutThing      // harmless, unless it stands among paging fields
)

var roles = func() map[string]Role {
	byName := map[string]Role{}
	for role, names := range map[Role]string{
		Container: "meta metadata responsemetadata pagination paging pager paginator pageinfo links cursor cursors info resultinfo listinfo pagecontext extensions",
		Rows:      "data items results value values records entries rows nodes edges content hits",
		MoreFlag:  "hasmore hasnext hasnextpage hasmorepage hasmorepages hasmoreitems hasmoreresults moreresults morerecords moreavailable moreitemsincollection",
		LastFlag:  "islast islastpage endofstream",
		Token: "nextpagetoken nextpagecursor nextpage nextpageurl nextpageuri nextpagelink odatanextlink nextlink nexturl nexturi nexthref " +
			"nextrecordsurl nextcursor nexttoken nextmarker nextoffset continuationtoken nextcontinuationtoken lastevaluatedkey istruncated",
		VagueToken: "next more continue continuation",
		Offset:     "offset skip startat start startindex from",
		VagueLast:  "last done complete iscomplete completed finished eof end final exhausted all",
		CutFlag:    "truncated partial ispartial partialresult partialresults incomplete isincomplete incompleteresults",
		Relation:   "rel relation",
		Earlier:    "prev previous prevpage previouspage prevurl previousurl prevpageurl previouspageurl prevpagetoken hasprev hasprevious haspreviouspage",
		Trouble:    "error errors warning warnings failures",
		Total: "totalcount totalelements totalitems totalresults totalrecords totalentries totalsize totalrows totalhits nbhits numfound " +
			"odatacount totalnumber totalmatches",
		VagueTotal: "total",
		Count:      "count size length n num returned numberofelements resultcount resultscount itemcount rowcount recordcount numresults resultsizeestimate",
		PageNumber: "page currentpage pagenumber pageindex pageno",
		PageCount:  "totalpages nbpages pagecount pages lastpage",
		PageSize:   "limit perpage pagesize maxresults maxitems pagelen pagelimit itemsperpage hitsperpage top take",
		SyncToken:  "nextsynctoken odatadeltalink",
		Outcome:    "status code statuscode message msg result",
		AboutReply: "object kind ok success requestid traceid correlationid apiversion version schema typename odatacontext etag self " +
			"took tookms duration elapsed processingtimems querytime timestamp servertime generatedat livemode sort sortby orderby direction query maxscore shards " +
			"resourceversion scannedcount firstpageuri firstpageurl base",
		AboutThing: "id uuid guid url uri href type name title description currency amount email created createdat updated updatedat",
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = role
		}
	}
	return byName
}()

// Plain gives a name in lower case without punctuation, so that has_more and HasMore are one.
func Plain(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("_-.@$ ", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// RoleOf gives the role of a field's name.
func RoleOf(name string) Role {
	if name == "IsTruncated" {
		return MoreFlag // as AWS spells it. Elsewhere it may speak of a text, and false then says nothing of the list.
	}
	return roles[Plain(name)]
}

// RoleAmong is RoleOf for a field that stands among others. Unless another field is the page's size, size
// is that beside a total, and may be either that or the total beside a page's number.
func RoleAmong(name string, others func() []string) Role {
	if Plain(name) != "size" {
		return RoleOf(name)
	}
	role := Count
	for _, other := range others() {
		switch RoleOf(other) {
		case PageSize:
			return Count
		case Total, VagueTotal, PageCount:
			role = PageSize
		case PageNumber:
			if role == Count {
				role = Unknown
			}
		default:
		}
	}
	return role
}

// Holds reports whether an object of this name holds paging fields on behalf of its parent.
func Holds(name string) bool {
	plain := Plain(name)
	return roles[plain] == Container || plain == "page" || plain == "pages"
}

// wordsOf splits a name at punctuation, at digits and where a capital follows a small letter.
func wordsOf(name string) []string {
	var spaced strings.Builder
	var last rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

func hasAny(words, among []string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(among, w) })
}

var (
	markerWords = strings.Fields("cursor cursors continuation truncated truncation omitted exceeded more scroll bookmark marker after capped overflow")
	onwardWords = strings.Fields("next page paging pagination resume resumption")
	handleWords = strings.Fields("page token link url uri href key id offset batch set start state")
)

// IsMarker reports whether a name speaks of further rows and of little else, as exceededTransferLimit does.
func IsMarker(name string) bool {
	words := wordsOf(name)
	return hasAny(words, markerWords) || len(words) > 1 && hasAny(words[:1], onwardWords) && hasAny(words[1:], handleWords)
}

var endWords = strings.Fields("last end ended eof fin final finished done complete completed exhausted whole entire all everything")

// SpeaksOfTheEnd reports whether a flag of this name, such as end_of_list, may say by being false that there is more.
func SpeaksOfTheEnd(name string) bool { return hasAny(wordsOf(name), endWords) }

// SpeaksOfAPart reports whether a reply's kind or address, such as partial_list or /refunds?after=7, is that of a part of a list.
func SpeaksOfAPart(text string) bool {
	return hasAny(wordsOf(text), []string{"partial", "incomplete", "truncated", "cursor", "after", "next", "continuation"})
}

// Counts reports whether a field's name says that it counts a list, as messages_count does for messages.
func Counts(field, list string) bool {
	field, list = Plain(field), Plain(list)
	for _, affix := range []string{"count", "total", "totalcount", "num", "numberof"} {
		for _, rows := range []string{list, strings.TrimSuffix(list, "s")} {
			if rows != "" && (field == rows+affix || field == affix+rows) {
				return true
			}
		}
	}
	return false
}

var usualSizes = []int{10, 15, 20, 24, 25, 30, 40, 60, 64, 128, 256, 512, 999, 1024}

// IsUsualSize reports whether servers often cut a list at this length without a word.
func IsUsualSize(rows int) bool { return rows > 0 && rows%50 == 0 || slices.Contains(usualSizes, rows) }

var (
	numberAsked = regexp.MustCompile(`([A-Za-z][\w-]*)\]?\\?["']?\s*[:=/ ]\s*\\?"?(\d{1,9})\b`)
	pageAsked   = regexp.MustCompile(`(?i)\b(page([_-]?(no|num|number|index))?|offset|skip)\\?["']?\s*[:=]\s*\\?"?\d`)
	sizeWords   = strings.Fields("limit per perpage size pagesize pagelen max maxresults top take first last count rows num n length batch results")
)

// SizesAsked gives the page sizes that a request may name, in its address or its body.
func SizesAsked(request string) (sizes []int) {
	if unescaped, err := url.QueryUnescape(request); err == nil {
		request = unescaped
	}
	for _, match := range numberAsked.FindAllStringSubmatch(request, -1) {
		if size, _ := strconv.Atoi(match[2]); size > 0 && hasAny(wordsOf(match[1]), sizeWords) {
			sizes = append(sizes, size)
		}
	}
	return sizes
}
