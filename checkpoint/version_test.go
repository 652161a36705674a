package checkpoint_test

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"math"
	"math/big"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

// Every later release must pass these, with the folders in testdata as they are.

func TestEveryVersionStillLoads(t *testing.T) {
	for _, folder := range []string{"version1", "version2"} {
		for _, hosts := range []string{"A", "AAB"} {
			load(t, hosts, filepath.Join("testdata", folder), 3, 7)
		}
	}
}

func TestAFileOfVersion1IsReadIntoAField(t *testing.T) {
	path := files(filepath.Join("testdata", "version1"), "flow*")[0]
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		s := newState(ctx, c, 3, 7)
		clear(s.flow.Data)
		return cmp.Or(s.flow.ReadFile(ctx, path), s.is(7))
	})
}

func TestRowsOfVersion2LoadWhole(t *testing.T) {
	dir, counts := filepath.Join("testdata", "version2-rows"), []int{4, 0, 1}
	for _, hosts := range []string{"A", "AB", "AAB"} {
		commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error {
			return cmp.Or(loadRows(ctx, c, dir, "particles", counts, particleOf),
				loadRows(ctx, c, dir, "edges", counts, func(i int) [2]int64 { return [2]int64{int64(i), 1 << 40} }))
		})
	}
}

// plainValues has the forms that a value takes in version 1.
type plainValues struct {
	counter
	*Other  `json:"other"`
	Quoted  float64 `json:"quoted,string"`
	Omitted []int   `json:",omitempty"`
	Bytes   []byte
	Array   [2]float32
	Keys    map[int8]*string
	Times   map[time.Time]labelled
	Address url.URL
	Huge    *big.Int
	Held    map[string]any
}

func somePlainValues() plainValues {
	return plainValues{
		counter{1}, &Other{2}, 1e-9, nil, []byte("abc"), [2]float32{0.1, 3e30}, map[int8]*string{-1: new("<é>"), 2: nil},
		map[time.Time]labelled{time.Unix(1, 0).UTC(): {Step: 3}}, url.URL{Scheme: "file", Path: "/a"}, new(big.Int).Lsh(big.NewInt(1), 100),
		map[string]any{"list": []any{0.1, "+Inf", nil, map[string]any{"$int": 1.0}}, "seed": int64(1<<53 + 1)},
	}
}

func TestValuesOfVersion1LoadWhole(t *testing.T) {
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		var plain plainValues
		var long big.Float
		check(checkpoint.Load(ctx, c, filepath.Join("testdata", "version1-values"), checkpoint.Value("plain", &plain), checkpoint.Value("third", &long)))
		if !reflect.DeepEqual(plain, somePlainValues()) || long.SetPrec(200).Cmp(third(200)) != 0 {
			t.Errorf("got %+v and %v", plain, &long)
		}
		return nil
	})
}

// exactValues has the forms that version 2 adds.
type exactValues struct {
	Floats  []float64
	Complex complex64
	Source  *rand.PCG
	Third   *big.Float
	Held    []any
}

func someExactValues() exactValues {
	return exactValues{[]float64{math.Inf(1), math.Inf(-1)}, 1 + 0.1i, rand.NewPCG(1, 2), third(200), []any{1<<53 + 1, []byte("abc"), map[string][]any{"a": {2i}}}}
}

func TestValuesOfVersion2LoadWhole(t *testing.T) {
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		var exact exactValues
		var nan float32
		check(checkpoint.Load(ctx, c, filepath.Join("testdata", "version2"), checkpoint.Value("exact", &exact), checkpoint.Value("nan", &nan)))
		if !reflect.DeepEqual(exact, someExactValues()) || math.Float32bits(nan) != 0x7fc00001 {
			t.Errorf("got %+v and %v", exact, nan)
		}
		return nil
	})
}

// putManifest writes one as docs/checkpoint.md defines it.
func putManifest(dir string, version int, items string) {
	text := fmt.Appendf(nil, "{\n\"format\": \"shmcomm checkpoint\",\n\"version\": %d,\n\"items\": [\n%s\n],\n\"crc32\": \"", version, items)
	check(os.WriteFile(filepath.Join(dir, "manifest.json"), fmt.Appendf(text, "%08x\"\n}\n", crc32.ChecksumIEEE(text)), 0o666))
}

func TestAnItemOfAnUnknownKindLeavesTheRestReadable(t *testing.T) {
	dir := t.TempDir()
	putManifest(dir, 2, `{"name":"new","kind":"tree","value":1,"leaves":3},{"name":"step","kind":"value","value":7}`)
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		var step int
		wantError(t, checkpoint.Load(ctx, c, dir, checkpoint.Value("new", &step)), comm.ErrMismatch, `of the kind "tree"`)
		if err := checkpoint.Load(ctx, c, dir, checkpoint.Value("step", &step)); step != 7 {
			return cmp.Or(err, fmt.Errorf("got %d", step))
		}
		return nil
	})
}
