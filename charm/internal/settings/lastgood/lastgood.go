// Package lastgood keeps an option's last usable value in force while the option holds a bad one.
package lastgood

// Option is the latest text of an option that was accepted, with its meaning.
type Option[T any] struct {
	Text  string `json:"text,omitempty"`
	Value T      `json:"value"`
}

// Offer returns what is in force once the option holds text. If read refuses the text, Offer returns
// the receiver unchanged, and the reason.
func (o Option[T]) Offer(text string, read func(string) (T, error)) (Option[T], error) {
	value, err := read(text)
	if err != nil {
		return o, err
	}
	return Option[T]{Text: text, Value: value}, nil
}

// Recall rebuilds an Option for a charm that stores only the text. If read no longer accepts that
// text, the option's default stands in.
func Recall[T any](text string, read func(string) (T, error)) Option[T] {
	good, err := Option[T]{}.Offer(text, read)
	if err != nil {
		good, _ = good.Offer("", read)
	}
	return good
}
