package juju

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"sync"
)

// maxLogLine keeps a line within what one argument of a program can hold.
const maxLogLine = 100_000

// logHandler sends records to juju-log, as the message followed by key=value pairs.
type logHandler struct {
	// Handler formats the attributes into the buffer.
	slog.Handler

	unit   *Unit
	mutex  *sync.Mutex
	buffer *bytes.Buffer
}

func newLogHandler(unit *Unit) logHandler {
	buffer := new(bytes.Buffer)
	attributes := slog.NewTextHandler(buffer, &slog.HandlerOptions{Level: slog.LevelDebug})
	return logHandler{Handler: attributes, unit: unit, mutex: new(sync.Mutex), buffer: buffer}
}

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.buffer.Reset()
	message := record.Message
	record.Message = ""
	if err := h.Handler.Handle(ctx, record); err != nil {
		return err
	}
	_, attributes, _ := strings.Cut(strings.TrimSuffix(h.buffer.String(), "\n"), ` msg=""`)
	// The record that matters most is often the one about a context that has ended.
	return h.unit.do(context.WithoutCancel(ctx), "juju-log", "-l", logLevel(record.Level), "--", logLine(message+attributes))
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.Handler = h.Handler.WithAttrs(attrs)
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}

func logLevel(level slog.Level) string {
	switch {
	case level >= slog.LevelError:
		return "ERROR"
	case level >= slog.LevelWarn:
		return "WARNING"
	case level >= slog.LevelInfo:
		return "INFO"
	}
	return "DEBUG"
}

func logLine(text string) string {
	text = argument(text)
	if len(text) > maxLogLine {
		return strings.ToValidUTF8(text[:maxLogLine], "") + "…"
	}
	return text
}
