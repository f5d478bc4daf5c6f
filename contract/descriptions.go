package contract

var requiredKeys = map[string][]string{
	"contract": {"name", "sources"},
	"check":    {"name", "expect"},
	"allow":    {"operation", "origin", "object"},
	"http":     {"url"},
	"fault":    {"name"},
	"watch":    {"source"},
	"schedule": {"cron"},
	"oauth2":   {"token_url", "client_id"},
	"browser":  {"url"},
	"sql":      {"dsn", "query"},
	"file":     {"path"},
	"mcp":      {"url", "tool"},
	"webmcp":   {"url", "tool"},
}

// descriptions is what an editor shows for each key, by specName.
var descriptions = map[string]map[string]string{
	"contract": {
		"name":     "What runs call this contract: letters, digits, dots, underscores and hyphens.",
		"family":   "The kind of action under which runs are counted. Default: the name.",
		"params":   "The name and type of each value that a run is opened with.",
		"output":   "The name and type of each field that a done claim must carry.",
		"task":     "CEL over params and run that names the piece of work. Only its first run counts towards promotion. Default: the params that the sources or checks read.",
		"deadline": "Time from opening in which the claim must come. Default: 1h.",
		"settle":   "Wait between the claim and the deciding read. Default: 2s.",
		"within":   "How long to read again while the verdict is UNKNOWN, or nothing has landed yet. Default: 1m.",
		"sources":  "What to read, by the names that checks use.",
		"checks":   "What must be true of the sources.",
		"forbid":   "Effect or tool names that refute a run. * and ? are wildcards. The last segment of a name is matched too.",
		"effects":  "Write optional to give VERIFIED with no account of the run from its agent. Otherwise forbid needs a span or a journal entry.",
		"allow":    "The effects that a run can be granted.",
		"faults":   "Changes to the evidence that would mean that the work was not done. readback calibrate replays them.",

		"already_true": "Write accept to give VERIFIED even if every check already passed when the run opened. Otherwise such a run is UNKNOWN.",
		"lasts":        "Read the sources once more this long after a VERIFIED, and supersede it unless it still holds.",

		"watch":     "The sources to compare with their last complete read.",
		"schedule":  "When Readback opens a run by itself.",
		"sensitive": "Encrypt the content of its runs, and show it only to tokens with a grant for this contract.",
	},
	"watch": {
		"source": "A source that has a key.",
		"fields": "The fields of an item that matter. A dot reaches into a map.",
		"on":     "Which of added, removed and changed count. Default: all three.",
	},
	"schedule": {
		"cron":     "Minute, hour, day of the month, month and day of the week, as in 0 6 * * *.",
		"timezone": "The IANA zone in which cron is read, such as Europe/London. Default: UTC.",
		"params":   "The params of each slot's run.",
		"agent":    "The token that works each slot. The read then waits for its claim.",
		"versions": "The versions of each slot's run.",
	},
	"allow": {
		"operation": "The effect's exact name.",
		"origin":    "The exact system that it acts on, such as https://pay.example.",
		"object":    "The exact thing that it acts on. {name} stands for a param.",
		"quota":     "How many times one run is granted it. Default: 1.",
	},
	"check": {
		"name":        "Unique in the contract. It appears in receipts.",
		"expect":      "A CEL condition that reads at least one source.",
		"pending":     "A CEL condition. While it is true, the check is unknown.",
		"allow_empty": "Lets all() over nothing count as true.",
	},
	"fault": {
		"name":      "What went wrong. Unique in the contract.",
		"drop":      "The source, or a dotted path into it, that loses its items or their field.",
		"duplicate": "The source, or a dotted path into it, whose first item appears twice.",
		"alter":     "The source, or a dotted path into it, whose items or their field become another value.",
		"where":     "A CEL condition on item that picks the items. Default: all.",
		"field":     "The field of each item, such as amount or customer.id. Default: the whole item.",
		"to":        "CEL on item: the new value. With duplicate, it goes into the copy.",
	},
	"rung": {
		"http":    "Read a JSON API.",
		"sql":     "Query PostgreSQL or ClickHouse.",
		"mcp":     "Call a tool of an MCP server.",
		"webmcp":  "Call a tool that a page offers.",
		"browser": "Read a page.",
		"file":    "Read a file under a folder that the operator allows.",
	},
	"source": {
		"rate":        "The most requests to the origin, over all runs: 10/s, 600/m or 5000/h.",
		"fallback":    "Lower rungs, tried in order while the source is unresolved.",
		"vars":        "Further template variables, each a CEL expression.",
		"for_each":    "A CEL list. The source is read once for each item, and the rows are joined.",
		"key":         "CEL on item: a row's identity.",
		"require":     "CEL conditions that each reply must meet.",
		"allow_empty": "Lets an empty list take part in a VERIFIED.",
		"unpaged":     "The source has no pages: true, or the fields and headers beside its list that say nothing of further rows.",
		"max_age":     "How old a cache's copy may be. Default: none is accepted.",
	},
	"fallback": {
		"vars":    "Template variables besides, or in place of, the source's.",
		"require": "Conditions in place of the source's. An empty list drops them.",
		"rate":    "A rate in place of the source's.",
		"unpaged": "As on a source. The source's own does not carry over, as this rung reads another reply.",
	},
	"http": {
		"url":       "An RFC 6570 template over params and vars.",
		"method":    "GET, the default, or POST for a query API.",
		"headers":   "Request headers. Write a secret as ${secret:NAME} and a variable as {name}.",
		"body":      "With POST: a map or a list, sent as JSON.",
		"items":     "CEL: the part of a reply that is the source's value. Default: body.",
		"next":      "How to ask for the next page. A Link header needs none.",
		"total":     "CEL: how many items there are on all pages together.",
		"absent_on": "Statuses that prove that the thing does not exist, and make the source null.",
		"oauth2":    "How to get an access token.",
	},
	"next": {
		"url":   "CEL: the next page's address; null or empty at the end.",
		"param": "The query parameter or template variable that takes the cursor.",
		"value": "CEL: the cursor; null or empty at the end.",
	},
	"oauth2": {
		"token_url":     "The token endpoint.",
		"client_id":     "The client's id, as text or ${secret:NAME}.",
		"client_secret": "The client's secret, as ${secret:NAME}.",
		"refresh_token": "The first refresh token, as ${secret:NAME}. Without it, client credentials are used.",
		"scopes":        "The scopes to ask for.",
		"params":        "Further fields of the token request, such as audience.",
	},
	"sql": {
		"dsn":   "The database's address, with its password as ${secret:NAME}.",
		"query": "One statement that only reads.",
		"args":  "The values that are bound to the query.",
	},
	"file": {
		"path":    "A template for the file's path.",
		"as":      "How to read the content: text, raw (text with its line endings as written), json or csv.",
		"columns": "For csv: the columns to read as numbers or times, by name.",
	},
	"tool": {
		"url":   "The address of the server or page.",
		"tool":  "The name of the one tool to call.",
		"pin":   "The digest of the tool's descriptor, as readback discover prints it.",
		"args":  "The tool's arguments. A whole value written as {name} is a variable.",
		"items": "CEL: the part of the result that is the source's value. Default: body.",
		"total": "CEL: how many items there are in all.",
	},
	"mcp":    {"headers": "Request headers. Write a secret as ${secret:NAME}."},
	"webmcp": {"login": aboutLogin, "origins": aboutOrigins, "allow_post": aboutAllowPost},
	"browser": {
		"url":        "An RFC 6570 template for the page's address.",
		"login":      aboutLogin,
		"steps":      "What to do on the page before reading it.",
		"items":      "The elements that are the rows.",
		"fields":     "What to read from each row.",
		"page":       "What to read once from each page, for require.",
		"empty":      "What the page shows when there are no rows. Without it, no rows is unresolved.",
		"total":      "Where the page says how many rows there are.",
		"busy":       "What the page shows while it is loading.",
		"next":       "The control that leads to the next page.",
		"more":       "The control that adds rows to this page.",
		"scroll":     "Scroll to load further rows.",
		"render":     "false fetches and parses the document, with no browser.",
		"origins":    aboutOrigins,
		"allow_post": aboutAllowPost,
		"ignore":     "Addresses that are blocked and that carry none of the data.",
	},
	"step": {
		"wait":   "Wait for this element.",
		"click":  "Click this element.",
		"fill":   "Put value into this field.",
		"select": "Choose the option value in this list.",
		"press":  "Press the key value in this element.",
		"submit": "Submit this form.",
		"value":  "The text, option or key.",
	},
	"target": {"role": aboutRole, "name": aboutName, "label": aboutLabel, "text": aboutText, "css": aboutCSS, "frame": aboutFrame},
	"field": {
		"role": aboutRole, "name": aboutName, "label": aboutLabel, "text": aboutText, "css": aboutCSS, "frame": aboutFrame,
		"attr": "The attribute to read in place of the element's text.",
	},
	"form": {
		"as":       "The value's type: string, the default, int, number or time.",
		"decimal":  `For a number: its decimal separator, "." or ",".`,
		"layout":   "For a time: its Go layout.",
		"zone":     "For a time: its IANA zone or offset.",
		"optional": "Lets an element be missing, and a number or time be blank.",
	},
}

const (
	aboutLogin     = "The name of a browser state saved by readback login."
	aboutOrigins   = "Further origins from which the page may load."
	aboutAllowPost = "Addresses to which the page may POST a query."
	aboutRole      = "The element's ARIA role."
	aboutName      = "With role: the element's accessible name."
	aboutLabel     = "The text of the element's label."
	aboutText      = "The element's text."
	aboutCSS       = "A CSS selector."
	aboutFrame     = "A CSS selector for each frame on the way to the element, outermost first."
)
