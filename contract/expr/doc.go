// Package expr is the interpreter of a contract's expressions, and the values that they work on. It does no I/O.
//
// A [Compiler] turns CEL into an [Expression], and a [Machine] evaluates that. An expression that has no answer gives a [Fault],
// which is a value too. [Value] is what the rest of Readback holds: JSON with exact numbers.
package expr
