package words_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/internal/words"
)

func TestOnlyOneIsSingular(t *testing.T) {
	assert.Equal(t, "0 jobs", words.Count(0, "job"))
	assert.Equal(t, "1 job", words.Count(1, "job"))
	assert.Equal(t, "job 41", words.Labelled("job", []string{"41"}, 2))
	assert.Equal(t, "jobs 41, 57 and 1 more", words.Labelled("job", []string{"41", "57", "60"}, 2))
}

func TestLongHostlistsAreShortened(t *testing.T) {
	var names []string
	for number := 100; number < 140; number += 2 {
		names = append(names, fmt.Sprint("c-", number))
	}
	assert.Equal(t, "c-[100,102]", words.Nodes(names[:2]))
	assert.Equal(t, "c-[100,102]", words.Names(names[:2]))
	assert.Equal(t, "20 nodes", words.Nodes(names))
	assert.Equal(t, "c-[100,102,104,106,108,110,112,114,... (20 in all)", words.Names(names))
}
