//go:build numpy

package checkpoint_test

import (
	"os/exec"
	"testing"
)

func TestPythonReadsACheckpointAsTheDocsSay(t *testing.T) {
	cmd := exec.Command("/usr/bin/python3", "-c", `
import json, zlib, numpy as np
text = open("manifest.json", "rb").read()
manifest = json.loads(text)
assert zlib.crc32(text[:-12]) == int(manifest["crc32"], 16)
items = {item["name"]: item for item in manifest["items"]}
assert items["progress"]["value"]["Seed"] == 2**64 - 4
assert zlib.crc32(open(items["flow"]["file"], "rb").read()) == int(items["flow"]["crc32"], 16)
flow = np.load(items["flow"]["file"])
assert flow.shape == (100, 101, 2) and list(flow[99, 2]) == [3099, 0.5]
weights = (np.load(items["layer/0.W\u00e9"]["file"]).view("<u2").astype("<u4") << 16).view("<f4")
assert weights[0] == 1 + 3 / 128
`)
	cmd.Dir = saved(t, "AAB", 100, 3)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
