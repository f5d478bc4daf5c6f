package store

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
)

// What a query of the views may be made of. Others of ClickHouse's functions read files, call out or tell of the server,
// and the embedded engine asks no grant for the function file.
var (
	// harmlessSyntax names nodes of the engine's own syntax tree.
	harmlessSyntax = strings.Fields(`SelectWithUnionQuery SelectIntersectExceptQuery SelectQuery Subquery WithElement ExpressionList
		Literal Identifier Function Asterisk QualifiedAsterisk ColumnsTransformerList ColumnsExceptTransformer
		TablesInSelectQuery TablesInSelectQueryElement TableExpression TableIdentifier TableJoin ArrayJoin
		OrderByElement InterpolateElement WindowListElement WindowDefinition`)
	// harmlessCategories are those of system.functions.
	harmlessCategories = []string{
		"Aggregate Functions", "Arithmetic", "Arrays", "Bit", "Comparison", "Conditional", "Dates and Times", "Encoding", "Hash", "JSON", "Logical", "Map",
		"Mathematical", "Null", "Random Number", "Rounding", "String", "String Replacement", "String Search", "String Splitting", "Tuple", "Type Conversion", "URL", "UUID",
	}
	// harmlessOthers are in the category Other, or are syntax that the tree shows as a call.
	harmlessOthers = strings.Fields(`arrayJoin bar caseWithExpression currentDatabase currentUser exists formatReadableQuantity formatReadableSize formatReadableTimeDelta
		grouping lambda toTypeName transform untuple version`)
	combinator = regexp.MustCompile(`(if|array|map|distinct|ordefault|ornull|foreach|argmin|argmax)$`)
	// token matches a text, a quoted name or a word of a formatted query.
	token = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|` + "`(?:[^`\\\\]|\\\\.)*`" + `|\w+`)
)

var errSettings = readback.Invalidf("a query may not have SETTINGS")

// functions has the engine's.
type functions struct {
	// harmless and aggregate are by names in lower case.
	harmless, aggregate map[string]bool
	// barred has the others as they can be spelt: exactly, or in lower case if any case will do.
	barred, barredInAnyCase map[string]bool
}

func (s *Store) harmlessFunctions(ctx context.Context) (*functions, error) {
	f := &functions{map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for _, name := range harmlessOthers {
		f.harmless[strings.ToLower(name)] = true
	}
	// After IN, a name that a table function shares stands for that.
	err := each(ctx, s.conn, func(rows driver.Rows) error {
		var name, meant, category string
		var aggregate, anyCase, makesTable bool
		err := rows.Scan(&name, &meant, &category, &aggregate, &anyCase, &makesTable)
		lower := strings.ToLower(name)
		if !makesTable && (slices.Contains(harmlessCategories, category) || slices.Contains(harmlessOthers, meant)) {
			f.harmless[lower], f.aggregate[lower] = true, aggregate
		} else {
			f.barred[name], f.barredInAnyCase[lower] = true, anyCase
		}
		return err
	}, `SELECT f.name, meant.name, meant.categories, toBool(f.is_aggregate), toBool(f.case_insensitive), toBool(lower(f.name) IN (SELECT lower(name) FROM system.table_functions))
		FROM system.functions AS f JOIN system.functions AS meant ON meant.name = if(f.alias_to = '', f.name, f.alias_to)`)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (f *functions) allows(name string) bool {
	name = strings.ToLower(name)
	if f.harmless[name] {
		return true
	}
	for !f.aggregate[name] && combinator.MatchString(name) {
		name = combinator.ReplaceAllString(name, "")
	}
	return f.aggregate[name]
}

// admit takes a formatted query and the lines of its EXPLAIN AST, which have one node each, ahead of its children.
func (f *functions) admit(query string, tree []string) error {
	var nodes [][2]string
	for _, line := range tree {
		words := append(strings.Fields(line), "", "")
		nodes = append(nodes, [2]string{words[0], words[1]})
	}
	if len(nodes) == 0 || nodes[0][0] != "SelectWithUnionQuery" {
		return readback.Invalidf("only a SELECT can be run; %s", readback.Ours(viewsHint))
	}
	for i, node := range nodes[1:] {
		kind, name, before := node[0], node[1], nodes[i]
		switch {
		case kind == "Set":
			return errSettings
		case !slices.Contains(harmlessSyntax, kind):
			return readback.Invalidf("a query may not have this syntax: %.100s", kind)
		case !strings.HasPrefix(tree[i+1], "  ") && kind != "ExpressionList":
			return readback.Invalidf("a query may not have FORMAT or INTO OUTFILE; `readback sql` takes --csv and --json")
		case kind == "TableIdentifier" && strings.Contains(strings.TrimPrefix(name, DefaultDatabase+"."), "."),
			kind == "Function" && before[0] == "TableExpression":
			return readback.Invalidf("%.100s is not a view; %s", name, readback.Ours(viewsHint))
		case kind == "Function" && !f.allows(name):
			return readback.Invalidf("there is no function %.100s that a query may use", name)
		}
	}
	// A bare name can stand for a function, as in arrayMap(name, list).
	for _, word := range token.FindAllString(query, -1) {
		if word = strings.Trim(word, "`"); f.barred[word] || f.barredInAnyCase[strings.ToLower(word)] {
			return readback.Invalidf("%.100s is the name of a function that a query may not use; choose another", word)
		}
	}
	if strings.Contains(query, "WITH TOTALS") { // they are not among the rows
		return readback.Invalidf("a query may not have WITH TOTALS; use WITH ROLLUP")
	}
	return nil
}
