// Package typed cleans text that people type, paste or save. Editors on Windows begin a file with a
// byte order mark, which then reaches an option through `juju config key=@file`.
package typed

import (
	"strings"
	"unicode"
)

const (
	byteOrderMark  = '\ufeff'
	zeroWidthSpace = '\u200b'
)

// Text returns a document without its byte order mark. White space stays, since it may have a meaning.
func Text(text string) string { return strings.TrimPrefix(text, string(byteOrderMark)) }

// Trim returns a single value without the white space and the invisible characters around it.
func Trim(text string) string { return strings.TrimFunc(text, IsSpace) }

// IsSpace reports whether r is white space, a byte order mark or a zero-width space.
func IsSpace(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark || r == zeroWidthSpace }
