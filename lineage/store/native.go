package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"time"

	chproto "github.com/ClickHouse/ch-go/proto"
	chcolumn "github.com/ClickHouse/clickhouse-go/v2/lib/column"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"
)

const (
	// fullBlock is about the size of a block, which becomes one insert.
	fullBlock = 4 << 20
	// fileRevision is the protocol revision at which a block is the Native format of files.
	fileRevision = 0
)

func newBlock() *proto.Block {
	return &proto.Block{ServerContext: &chcolumn.ServerContext{Timezone: time.UTC}}
}

// encodeBlocks gives a query's rows in the Native format, which names each column and its type.
func encodeBlocks(rows driver.Rows, visit func([]byte) error) error {
	types := rows.ColumnTypes()
	cells, values := make([]any, len(types)), make([]any, len(types))
	block := newBlock()
	for i, t := range types {
		cells[i] = reflect.New(t.ScanType()).Interface()
		if err := block.AddColumn(t.Name(), chcolumn.Type(t.DatabaseTypeName())); err != nil {
			return err
		}
	}
	var encoded chproto.Buffer
	size := 0
	flush := func() error {
		encoded.Reset()
		if err := block.Encode(&encoded, fileRevision); err != nil {
			return err
		}
		block.Reset()
		size = 0
		return visit(encoded.Buf)
	}
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return err
		}
		for i, cell := range cells {
			values[i] = reflect.ValueOf(cell).Elem().Interface()
			size += sizeOf(values[i])
		}
		if err := block.Append(values...); err != nil {
			return err
		}
		if size < fullBlock {
			continue
		}
		if err := flush(); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil || size == 0 {
		return err
	}
	return flush()
}

func sizeOf(value any) int {
	size := 8
	switch v := value.(type) {
	case string:
		size += len(v)
	case []string:
		for _, s := range v {
			size += 1 + len(s)
		}
	case map[string]string:
		for key, s := range v {
			size += 2 + len(key) + len(s)
		}
	}
	return size
}

// BlockRows says how many rows a block of a [Snapshot] has.
func BlockRows(block []byte) (uint64, error) {
	r := bytes.NewReader(block)
	columns, columnsErr := binary.ReadUvarint(r)
	rows, rowsErr := binary.ReadUvarint(r)
	// Every value takes at least a byte.
	if size := uint64(len(block)); columnsErr != nil || rowsErr != nil || columns == 0 || columns > size || rows > size/columns {
		return 0, errors.New("this is not a block of rows")
	}
	return rows, nil
}

func decodeBlock(data []byte) (*proto.Block, error) {
	if _, err := BlockRows(data); err != nil {
		return nil, err
	}
	block := newBlock()
	return block, block.Decode(chproto.NewReader(bytes.NewReader(data)), fileRevision)
}
