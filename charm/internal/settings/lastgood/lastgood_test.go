package lastgood_test

import (
	"cmp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
)

func read(text string) (int, error) { return strconv.Atoi(cmp.Or(text, "5")) }

func TestBadTextLeavesTheLastGoodValueInForce(t *testing.T) {
	good, err := lastgood.Option[int]{}.Offer("7", read)
	require.NoError(t, err)

	inForce, err := good.Offer("seven", read)
	assert.Error(t, err)
	assert.Equal(t, lastgood.Option[int]{Text: "7", Value: 7}, inForce)
}

func TestStoredTextThatIsNoLongerAcceptedGivesTheDefault(t *testing.T) {
	assert.Equal(t, lastgood.Option[int]{Text: "7", Value: 7}, lastgood.Recall("7", read))
	assert.Equal(t, lastgood.Option[int]{Value: 5}, lastgood.Recall("seven", read))
}
