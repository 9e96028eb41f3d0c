package settings

// LastGood is the latest text of an option that could be used, with its meaning. It stays in force for
// as long as the option holds a text that cannot.
type LastGood[T any] struct {
	Text  string `json:"text,omitempty"`
	Value T      `json:"value"`
}

// Offer returns what is in force once the option holds text. If read refuses the text, that is still
// the last good one, and the error says why.
func (g LastGood[T]) Offer(text string, read func(string) (T, error)) (LastGood[T], error) {
	value, err := read(text)
	if err != nil {
		return g, err
	}
	return LastGood[T]{Text: text, Value: value}, nil
}

// Recall is for a charm that stores only the last good text. If read no longer accepts that text, the
// option's default stands in.
func Recall[T any](text string, read func(string) (T, error)) LastGood[T] {
	good, err := LastGood[T]{}.Offer(text, read)
	if err != nil {
		good, _ = good.Offer("", read)
	}
	return good
}
