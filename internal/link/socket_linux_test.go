package link

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestBothEndsKeepTheHostsCongestionControlUnlessItIsBBR(t *testing.T) {
	setting, err := os.ReadFile("/proc/sys/net/ipv4/tcp_congestion_control")
	if err != nil {
		t.Skip(err)
	}
	want := strings.TrimSpace(string(setting))
	if strings.HasPrefix(want, "bbr") {
		want = "reno"
	}
	listener, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialled, err := Dial(t.Context(), listener.Addr().String(), time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	defer dialled.Close()
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer accepted.Close()
	for _, conn := range []net.Conn{dialled, accepted} {
		var got string
		err := withDescriptor(conn, func(fd int) (err error) {
			got, err = unix.GetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION)
			return err
		})
		if err != nil || got != want {
			t.Errorf("the end at %v uses %q, %v; want %q", conn.LocalAddr(), got, err, want)
		}
	}
}
