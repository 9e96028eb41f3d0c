package juju

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzPlainBagAgreesWithJSON(f *testing.F) {
	for _, answer := range []string{`{"a":"1","b":"é x"}`, `{"a":""}`, `{"}`, `{"a"}`, `{"a":1,"b":"2"}`, `{"a":"1","}`, `{"a":"\"","b":"2"}`, `{}`} {
		f.Add([]byte(answer))
	}
	_, fast := plainBag([]byte(`{"a":"1","b":"2"}` + "\n"))
	require.True(f, fast)
	f.Fuzz(func(t *testing.T, answer []byte) {
		if got, ok := plainBag(answer); ok {
			var want Bag
			require.NoError(t, json.Unmarshal(answer, &want))
			require.Equal(t, want, got)
		}
	})
}
