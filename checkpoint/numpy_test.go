//go:build numpy

package checkpoint_test

import (
	"context"
	"os/exec"
	"testing"

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

// python runs a script in a checkpoint's folder, once it has read the manifest.
func python(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("/usr/bin/python3", "-c", `
import json, zlib, numpy as np
text = open("manifest.json", "rb").read()
manifest = json.loads(text)
items = {item["name"]: item for item in manifest["items"]}
`+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestPythonReadsACheckpointAsTheDocsSay(t *testing.T) {
	python(t, saved(t, "AAB", 100, 3), `
assert zlib.crc32(text[:-12]) == int(manifest["crc32"], 16)
assert items["progress"]["value"]["Seed"] == 2**64 - 4
assert zlib.crc32(open(items["flow"]["file"], "rb").read()) == int(items["flow"]["crc32"], 16)
flow = np.load(items["flow"]["file"])
assert flow.shape == (100, 101, 2) and list(flow[99, 2]) == [3099, 0.5]
weights = (np.load(items["layer/0.W\u00e9"]["file"]).view("<u2").astype("<u4") << 16).view("<f4")
assert weights[0] == 1 + 3 / 128
`)
}

func TestNumPyOpensRows(t *testing.T) {
	dir := t.TempDir()
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		return checkpoint.Save(ctx, c, dir, checkpoint.Rows("particles", new(shareOf([]int{70, 0, 30}, c, particleOf))),
			checkpoint.Rows("edges", &[][2]int{{c.Rank(), 7}}), checkpoint.Rows("none", new([]particle)), checkpoint.Rows("blank", &[]struct{}{{}}))
	})
	python(t, dir, `
rows = {name: np.load(item["file"]) for name, item in items.items()}
p, i = rows["particles"], np.arange(100)
assert p.dtype.names == ("Alive", "At", "spin", "Mass", "ID") and items["particles"]["counts"] == [70, 0, 30]
assert all(p["Alive"] == (i % 3 == 0)) and all(p["At"][:, 0] == i) and all(p["ID"] == -i)
assert all(p["spin"]["axis"] == i) and all(p["spin"]["Speed"] == i / 4) and all(p["Mass"].view("<u2") == 0x3f80)
assert rows["edges"].tolist() == [[0, 7], [1, 7], [2, 7]]
assert rows["none"].shape == (0,) and rows["none"].dtype == p.dtype and rows["blank"].shape == (3,)
`)
}
