package view

import (
	"encoding/json"
	"fmt"
	"io"

	"gopkg.in/yaml.v3"
)

// Format is a value of --format.
type Format string

// The formats.
const (
	Tabular Format = "tabular"
	JSON    Format = "json"
	YAML    Format = "yaml"
	// CSV is only for commands that offer it.
	CSV Format = "csv"
)

// Encode writes a value as one line of JSON, or as YAML with the same keys in the same order.
func Encode(w io.Writer, format Format, value any) error {
	if err := encode(w, format, value); err != nil {
		return fmt.Errorf("cannot write %s: %w", format, err)
	}
	return nil
}

func encode(w io.Writer, format Format, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if format == YAML {
		return writeYAML(w, data)
	}
	_, err = fmt.Fprintf(w, "%s\n", data)
	return err
}

func writeYAML(w io.Writer, data []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return err
	}
	if err := restyle(&document); err != nil {
		return err
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return err
	}
	return encoder.Close()
}

// restyle drops JSON's braces, and keeps quotes only on text such as "no" or "41".
func restyle(node *yaml.Node) error {
	if node.Tag == "!!str" {
		return node.Encode(node.Value)
	}
	node.Style = 0
	for _, child := range node.Content {
		if err := restyle(child); err != nil {
			return err
		}
	}
	return nil
}
