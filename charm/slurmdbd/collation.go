package slurmdbd

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
)

// defaultCollations are those that MySQL 8 and MariaDB 11 give every table. Neither MySQL nor an older MariaDB knows the other's.
var defaultCollations = []string{"utf8mb4_0900_ai_ci", "utf8mb4_uca1400_ai_ci"}

// unknownCollations returns those of [defaultCollations] for which the server would refuse a dump.
func (db database) unknownCollations(ctx context.Context) (unknown []string) {
	for _, name := range defaultCollations {
		if _, err := db.query(ctx, "SELECT _utf8mb4'' COLLATE "+name); isServerError(err, unknownCollation) {
			unknown = append(unknown, name)
		}
	}
	return unknown
}

// withoutCollations takes collations out of a dump's table options, so that the tables get the server's default.
// A dump escapes the line breaks in its data, so no record can pass for such a line.
func withoutCollations(dump io.Reader, collations []string) io.Reader {
	if len(collations) == 0 {
		return dump
	}
	return &collationFilter{dump: bufio.NewReader(dump), collations: collations}
}

type collationFilter struct {
	dump       *bufio.Reader
	collations []string
	// rest is what has been filtered and not read yet, and err is what comes after it.
	rest []byte
	err  error
	// inLine is set within a line that is longer than the buffer.
	inLine bool
}

func (f *collationFilter) Read(into []byte) (int, error) {
	if len(f.rest) == 0 && f.err == nil {
		f.fill()
	}
	if len(f.rest) == 0 {
		return 0, f.err
	}
	n := copy(into, f.rest)
	f.rest = f.rest[n:]
	return n, nil
}

func (f *collationFilter) fill() {
	piece, err := f.dump.ReadSlice('\n')
	if !f.inLine && bytes.HasPrefix(piece, []byte(") ENGINE=")) {
		for _, name := range f.collations {
			piece = bytes.Replace(piece, []byte(" COLLATE="+name), nil, 1)
		}
	}
	f.rest = piece
	f.inLine = errors.Is(err, bufio.ErrBufferFull)
	if !f.inLine {
		f.err = err
	}
}
