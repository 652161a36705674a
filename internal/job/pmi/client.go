package pmi

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// maxRequest is what Slurm takes in the single read that it gives a request.
const maxRequest = 1023

// A Client is a rank's end of the conversation, for one goroutine at a time.
// Closing the connection interrupts a call that waits.
type Client struct {
	conn     io.ReadWriteCloser
	replies  *bufio.Scanner
	store    string // the name of the job's key-value store
	maxKey   int    // both limits count C's terminating zero
	maxValue int
}

// NewClient greets the launcher on conn. Keep the Client until Finalize:
// MPICH's mpiexec ends the job if conn is closed, or collected, before that.
func NewClient(conn io.ReadWriteCloser) (*Client, error) {
	c := &Client{conn: conn, replies: NewScanner(conn)}
	if _, err := c.call("init", " pmi_version=1 pmi_subversion=1", "response_to_init"); err != nil {
		return nil, err
	}
	maxes, err := c.call("get_maxes", "", "maxes")
	if err != nil {
		return nil, err
	}
	if c.maxKey, err = strconv.Atoi(maxes["keylen_max"]); err != nil {
		return nil, fmt.Errorf("PMI get_maxes: keylen_max: %w", err)
	}
	if c.maxValue, err = strconv.Atoi(maxes["vallen_max"]); err != nil {
		return nil, fmt.Errorf("PMI get_maxes: vallen_max: %w", err)
	}
	name, err := c.call("get_my_kvsname", "", "my_kvsname")
	if err != nil {
		return nil, err
	}
	c.store = name["kvsname"]
	return c, nil
}

// Put stores a value, which every rank can Get after the next Barrier. Neither
// string may be empty or hold white space, and a key may not hold "=". Keys of
// up to 63 bytes and values of up to 600 fit the usual launchers.
func (c *Client) Put(key, value string) error {
	if err := cmp.Or(c.checkKey(key), checkWord("value", value, c.maxValue)); err != nil {
		return fmt.Errorf("PMI put %q: %w", key, err)
	}
	_, err := c.call("put", " kvsname="+c.store+" key="+key+" value="+value, "put_result")
	return err
}

// Barrier waits until every rank has called it.
func (c *Client) Barrier() error {
	_, err := c.call("barrier_in", "", "barrier_out")
	return err
}

// Get returns a value that some rank Put before the last Barrier.
func (c *Client) Get(key string) (string, error) {
	if err := c.checkKey(key); err != nil {
		return "", fmt.Errorf("PMI get %q: %w", key, err)
	}
	reply, err := c.call("get", " kvsname="+c.store+" key="+key, "get_result")
	if err != nil {
		return "", fmt.Errorf("%w (key %q)", err, key)
	}
	return reply["value"], nil
}

// Finalize says goodbye and closes the connection.
func (c *Client) Finalize() error {
	_, err := c.call("finalize", "", "finalize_ack")
	return cmp.Or(err, c.conn.Close())
}

func (c *Client) call(cmd, words, wantReply string) (message, error) {
	if err := c.send(cmd, words); err != nil {
		return nil, err
	}
	if !c.replies.Scan() {
		return nil, fmt.Errorf("PMI %s: no reply from the launcher: %w", cmd, cmp.Or(c.replies.Err(), io.ErrUnexpectedEOF))
	}
	reply, err := parse(c.replies.Text())
	switch {
	case err != nil:
		return nil, fmt.Errorf("PMI %s: %w", cmd, err)
	case reply["cmd"] != wantReply:
		return nil, fmt.Errorf("PMI %s: the launcher replied %q, not %q", cmd, reply["cmd"], wantReply)
	case !reply.succeeded():
		return nil, fmt.Errorf("PMI %s: the launcher refused: %s", cmd, cmp.Or(reply["msg"], "rc="+reply["rc"]))
	}
	return reply, nil
}

// send uses one write, so that the request reaches the server in one piece.
func (c *Client) send(cmd, words string) error {
	line := "cmd=" + cmd + words + "\n"
	if len(line) > maxRequest {
		return fmt.Errorf("PMI %s: a request of %d bytes is over the limit of %d", cmd, len(line), maxRequest)
	}
	if _, err := io.WriteString(c.conn, line); err != nil {
		return fmt.Errorf("PMI %s: %w", cmd, err)
	}
	return nil
}

func (c *Client) checkKey(key string) error {
	if strings.Contains(key, "=") {
		return fmt.Errorf("the key holds %q", "=")
	}
	return checkWord("key", key, c.maxKey)
}

// checkWord refuses what a server would cut short. It never quotes the word,
// which may be a secret.
func checkWord(what, word string, limit int) error {
	switch {
	case word == "":
		return fmt.Errorf("the %s is empty", what)
	case strings.ContainsFunc(word, isSeparator):
		return fmt.Errorf("the %s holds white space or a control character", what)
	case len(word) >= limit:
		return fmt.Errorf("the %s has %d bytes, and the launcher takes %d", what, len(word), limit-1)
	}
	return nil
}
