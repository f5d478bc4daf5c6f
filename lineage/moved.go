package lineage

import "github.com/readback/readback/lineage/store"

type Store = store.Store
type Filling = store.Filling
type Snapshot = store.Snapshot
type Pile = store.Pile

const MaxTraceSpans = store.MaxTraceSpans
const DefaultDatabase = store.DefaultDatabase

var Open = store.Open
var OpenUnchanged = store.OpenUnchanged
var Fill = store.Fill
var BlockRows = store.BlockRows
