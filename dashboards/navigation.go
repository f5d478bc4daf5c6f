package dashboards

// section is an entry of the navigation.
type section struct {
	path, label string
	// icon is an SVG path, stroked in a box of 16 by 16.
	icon      string
	adminOnly bool
}

var navigation = []section{
	{path: "/", label: "Board", icon: "M3 13.5v-5M8 13.5v-11M13 13.5v-8"},
	{path: "/runs", label: "Runs", icon: "M6 4h8M6 8h8M6 12h8M2.5 4h.1M2.5 8h.1M2.5 12h.1"},
	{path: "/review", label: "Review", icon: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.5h3l1-1.5H14"},
	{path: "/lineage", label: "Lineage", icon: "M2 6.5h3v3H2zM11 2h3v3h-3zM11 11h3v3h-3zM5 8h3M11 3.5H8v9h3"},
	{path: "/monitors", label: "Monitors", icon: "M1.5 8h3l2-5 3 10 2-5h3"},
	{path: "/contracts", label: "Contracts", icon: "M3.5 2h6l3 3v9h-9zM6 8h4M6 11h4"},
	{path: "/registrations", label: "Registrations", icon: "M3.5 14V2.5h9l-2 3 2 3h-9"},
	{path: "/tokens", label: "Tokens", icon: "M8 10.5a3 3 0 1 1-6 0 3 3 0 0 1 6 0zM7.2 8.4L13 2.5M11 4.5l2 2", adminOnly: true},
	{path: "/connections", label: "Connections", icon: "M6 2v3M10 2v3M4 5h8v2a4 4 0 0 1-8 0zM8 11v3"},
	{path: "/rejected", label: "Rejected", icon: "M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0zM3.8 3.8l8.4 8.4"},
	{path: "/browser-access", label: "Browser access", icon: "M2 3h12v10H2zM2 6h12"},
}
