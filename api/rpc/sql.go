package rpc

import "encoding/json"

// SQLRequest asks a question of the views.
type SQLRequest struct {
	// Query is one SELECT, in ClickHouse's dialect.
	Query string `json:"query"`
}

// SQLResult has all the rows of a query's answer.
type SQLResult struct {
	Columns []SQLColumn `json:"columns"`
	// Rows have a JSON value for each column.
	Rows [][]json.RawMessage `json:"rows"`
}

// SQLColumn describes one column of an answer.
type SQLColumn struct {
	Name string `json:"name"`
	// Type is ClickHouse's name for it, such as UInt64.
	Type string `json:"type"`
}
