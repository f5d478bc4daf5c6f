package rpc

import (
	"github.com/readback/readback/lineage/prov"
)

// Trace is a list of spans, in order of their start.
type Trace struct {
	Spans []prov.Span `json:"spans"`
	// Cut says that a read gives no more spans than these, so there may be others.
	Cut   bool  `json:"cut,omitzero"`
	Usage Usage `json:"usage"`
}

// Spend is what model calls took, by the account of their spans.
type Spend struct {
	Calls int `json:"calls"`
	// InputTokens and OutputTokens are each absent unless a span states them.
	InputTokens  *int64 `json:"input_tokens,omitzero"`
	OutputTokens *int64 `json:"output_tokens,omitzero"`
	// UncountedCalls counts the calls of which they leave out some or all tokens.
	UncountedCalls int `json:"uncounted_calls,omitzero"`
	// Withheld is set if spans were stripped of their content, with any calls that they showed.
	Withheld bool `json:"withheld,omitzero"`
	// ModelMillis adds up the calls, also those that ran side by side.
	ModelMillis int64 `json:"model_millis"`
	// CostUSD is absent unless a span states a cost. It is never estimated.
	CostUSD *float64 `json:"cost_usd,omitempty"`
	// UnpricedCalls counts the calls that CostUSD leaves out.
	UnpricedCalls int `json:"unpriced_calls,omitzero"`
}

// ModelUsage is one model's share. Model is empty for spans that name none.
type ModelUsage struct {
	Model    string `json:"model"`
	Provider string `json:"provider,omitempty"`
	Spend
}

// ToolUsage is how often and how long one tool ran.
type ToolUsage struct {
	Tool   string `json:"tool"`
	Calls  int    `json:"calls"`
	Millis int64  `json:"millis"`
}

// Usage sums up a trace or a run. What nested spans repeat counts once.
type Usage struct {
	Spend
	Models []ModelUsage `json:"models,omitempty"`
	Tools  []ToolUsage  `json:"tools,omitempty"`
	Agents []string     `json:"agents,omitempty"`

	// VerifierMillis is how long the reads took that a run keeps, and BrowserMillis the part of it spent in a browser.
	VerifierMillis *int64 `json:"verifier_millis,omitempty"`
	BrowserMillis  *int64 `json:"browser_millis,omitempty"`
	// UndeclaredModels were called although the run's versions name others.
	UndeclaredModels []string `json:"undeclared_models,omitempty"`
}

// Imported is what came of loading one file of saved traces.
type Imported struct {
	File     string `json:"file"`
	Spans    int    `json:"spans"`
	Rejected int    `json:"rejected,omitzero"`
	// Traces has the file's first trace ids; MoreTraces says that it has others.
	Traces     []string `json:"traces"`
	MoreTraces bool     `json:"more_traces,omitzero"`
	Remarks    []string `json:"remarks,omitempty"`
}
