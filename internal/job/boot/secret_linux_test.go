package boot

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/shmcomm/shmcomm/internal/link"
)

const (
	sixteen      = "0123456789abcdef"
	withVariable = " SHMCOMM_SECRET=" + sixteen
	elsewhere    = " SHMCOMM_HOST=b"
)

// withFile returns the setting that names a new secret file.
func withFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "secret")
	must(0, os.WriteFile(path, []byte(content), 0o600))
	return " SHMCOMM_SECRET_FILE=" + path
}

func littleEndianUTF16(text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}

func TestASecretFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean, fromWindows = sixteen + "\nsecond line", "\ufeff" + sixteen + "\r\nsecond line\r\n"
	saved := []string{clean, clean + "\n", clean + " \n\n", "\ufeff" + clean, fromWindows, littleEndianUTF16(fromWindows)}
	h := newHandJob(t, len(saved))
	var ranks []*pending
	for rank, content := range saved {
		ranks = append(ranks, h.start(rank, "SHMCOMM_SECRET= SHMCOMM_HOST="+strings.Repeat("b", rank/2)+withFile(t, content)))
	}
	checkJob(t, joined(t, ranks...), 0, 0, 2, 2, 4, 4)
}

func TestASecretFileMayHoldAnyBytes(t *testing.T) {
	h, file := newHandJob(t, 3), withFile(t, "\n\xff\x00\x80456789abcde ")
	checkJob(t, joined(t, h.start(0, file), h.start(1, file), h.start(2, file+elsewhere)), 0, 0, 2)
}

func TestTheVariableAddsToTheSecretThatPMICarries(t *testing.T) {
	l := newPMILauncher(t, 2)
	checkJob(t, joined(t, l.start(t, 0, withVariable), l.start(t, 1, withVariable+elsewhere)), 0, 1)
	l = newPMILauncher(t, 2)
	l.start(t, 0, withVariable)
	if err := l.start(t, 1, withVariable+"!").failure(t); !errors.Is(err, link.ErrSecret) {
		t.Errorf("got %v", err)
	}
}

func TestWhatTheLauncherCarriesIsNotEnoughWithASecretFile(t *testing.T) {
	for _, mode := range []string{"", inClear} {
		right, wrong := withFile(t, sixteen)+mode, withFile(t, sixteen+"!")+mode
		l := newPMILauncher(t, 2)
		checkJob(t, joined(t, l.start(t, 0, right), l.start(t, 1, right+elsewhere)), 0, 1)

		l, h := newPMILauncher(t, 2), newHandJob(t, 2)
		l.start(t, 0, right)
		h.start(0, right)
		for _, r := range []*pending{l.start(t, 1, wrong+elsewhere), h.start(1, wrong+elsewhere), h.start(1, mode)} {
			if err := r.failure(t); !errors.Is(err, link.ErrSecret) {
				t.Errorf("got %v", err)
			}
			wantText(t, r.err, "the same SHMCOMM_SECRET and SHMCOMM_SECRET_FILE")
		}
	}
}

func TestASecretThatOnlySomeRanksHaveIsNamed(t *testing.T) {
	for name, given := range map[string]string{"SHMCOMM_SECRET": withVariable, "SHMCOMM_SECRET_FILE": withFile(t, sixteen)} {
		for _, where := range []string{"", inClear, " MPI_LOCALNRANKS=2"} {
			for want, ranks := range map[string][2]string{
				"rank 0 has " + name + " and rank 1 has neither": {given, ""},
				"rank 0 has neither and rank 1 has " + name:      {"", given},
			} {
				l := newPMILauncher(t, 2)
				l.start(t, 0, ranks[0]+where)
				wantText(t, l.start(t, 1, ranks[1]+where).failure(t), want)
			}
		}
	}
	h := newOneHostJob(t, 2)
	for _, r := range []*pending{h.start(0, ""), h.start(1, withFile(t, sixteen))} {
		wantText(t, r.failure(t), "rank 1 has SHMCOMM_SECRET with SHMCOMM_SECRET_FILE")
	}
}

func TestAShortOrUnreadableSecretIsRefused(t *testing.T) {
	const named = " SHMCOMM_SECRET_FILE="
	for setting, want := range map[string]string{
		" SHMCOMM_SECRET=" + sixteen[1:]:             "SHMCOMM_SECRET has 15 bytes, and needs at least 16",
		withFile(t, "\ufeff"+sixteen[1:]+"\r\n"):     "has 15 bytes, and needs at least 16",
		withFile(t, ""):                              "has 0 bytes",
		withFile(t, strings.Repeat("long", 1<<14+1)): "at most 65536 bytes",
		named + filepath.Join(t.TempDir(), "absent"): "no such file",
		named + t.TempDir():                          "not a regular file",
		named + "/dev/zero":                          "not a regular file",
	} {
		for launcher, in := range map[string]inheritance{"SHMCOMM_RANK=1 SHMCOMM_SIZE=2" + meetAt: {}, pmiRank: {pmi: os.Stdin}, srunOneNode: {}} {
			_, err := readPlan(variables(launcher+setting), in)
			wantText(t, err, want)
			wantText(t, err, "SHMCOMM_SECRET")
		}
	}
}
