package boot

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/shmcomm/shmcomm/internal/job"
)

const (
	// minSecret is the fewest bytes in a secret from the user. Whoever answers a
	// rank's call can test guesses against its proof, at leisure.
	minSecret     = 16
	maxSecretFile = 64 << 10

	byteOrderMark = "\ufeff"
	// and goes between the names of a secret's sources.
	and = "+"
)

// A userSecret is what the user gave a rank. Either part may be empty.
type userSecret struct {
	variable string
	file     string // a digest, so that it is text whatever the file holds
}

func readUserSecret(env environment) (s userSecret, err error) {
	if s.variable = env.text(job.EnvSecret); s.variable != "" && len(s.variable) < minSecret {
		return s, fmt.Errorf("%s %w", job.EnvSecret, tooShort(len(s.variable)))
	}
	if path := env.text(job.EnvSecretFile); path != "" {
		if s.file, err = digestSecretFile(path); err != nil {
			return s, fmt.Errorf("%s=%q: %w", job.EnvSecretFile, path, err)
		}
	}
	return s, nil
}

func tooShort(length int) error {
	return fmt.Errorf("has %d bytes, and needs at least %d: make one with openssl rand -hex 16", length, minSecret)
}

func digestSecretFile(path string) (string, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file")
	case info.Size() > maxSecretFile:
		return "", fmt.Errorf("it may have at most %d bytes", maxSecretFile)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text := plainText(content)
	length := len(text)
	if !utf8.ValidString(text) {
		length = len(content) // random bytes may well start or end like a space
	}
	if length < minSecret {
		return "", fmt.Errorf("the secret %w", tooShort(length))
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text))), nil
}

// plainText undoes what editors and shells do to a text that they save.
func plainText(content []byte) string {
	text := string(content)
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		units := make([]uint16, len(content)/2)
		if binary.Read(bytes.NewReader(content), order, units) == nil && len(units) > 0 && units[0] == '\ufeff' {
			text = string(utf16.Decode(units))
		}
	}
	return trim(strings.ReplaceAll(text, "\r\n", "\n"))
}

// trim forgives what a value that was read from a file has around it.
func trim(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark)) }

// sources names the variables that the secret came from. Unlike the secret, that may be shown.
func (s userSecret) sources() string {
	var names []string
	if s.variable != "" {
		names = append(names, job.EnvSecret)
	}
	if s.file != "" {
		names = append(names, job.EnvSecretFile)
	}
	return strings.Join(names, and)
}

// sameSecretAdvice follows each complaint that secrets differ.
const sameSecretAdvice = "give every rank the same " + job.EnvSecret + " and " + job.EnvSecretFile + ", and the file the same contents on every host"

// checkSources returns an error unless two ranks have their secrets from the same variables.
func checkSources(one int, ones string, other int, others string) error {
	if ones == others {
		return nil
	}
	return fmt.Errorf("ranks disagree on the secret: rank %d has %s and rank %d has %s; %s",
		one, describeSources(ones), other, describeSources(others), sameSecretAdvice)
}

func describeSources(sources string) string {
	return cmp.Or(strings.ReplaceAll(sources, and, " with "), "neither")
}
