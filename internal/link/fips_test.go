package link

import (
	"crypto/fips140"
	"crypto/tls"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// The mode is fixed when a process starts, so the test runs itself again.
func TestAShortSecretWorksInFIPSOnlyMode(t *testing.T) {
	if !fips140.Enforced() {
		again := exec.Command(must(os.Executable()), "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), "GODEBUG=fips140=only")
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	for _, encrypt := range []bool{false, true} {
		short := Secret{"thirteen byte", encrypt}
		if m := meet(t, short, short); m.dialErr != nil || m.admitErr != nil {
			t.Errorf("encrypting %v: %v, %v", encrypt, m.dialErr, m.admitErr)
		}
	}
}

func TestTheCertificateSuitsAPeerThatAllowsOnlyFIPSSignatures(t *testing.T) {
	hello := tls.ClientHelloInfo{
		SupportedVersions: []uint16{tls.VersionTLS13},
		SignatureSchemes:  []tls.SignatureScheme{tls.PSSWithSHA256, tls.ECDSAWithP256AndSHA256, tls.ECDSAWithP384AndSHA384},
	}
	if err := hello.SupportsCertificate(&must(tlsConfig()).Certificates[0]); err != nil {
		t.Error(err)
	}
}

func TestAPeerWithOtherTLSRulesIsNotReportedAsTampering(t *testing.T) {
	near, far := connect(t, hangLimit)
	rules := must(tlsConfig()).Clone()
	rules.MinVersion, rules.MaxVersion = tls.VersionTLS12, tls.VersionTLS12
	go tls.Server(far, rules).Handshake()
	_, err := encrypt(near, true)
	if errors.Is(err, ErrTampered) || !TurnedAway(err) || !strings.Contains(err.Error(), "protocol version") {
		t.Errorf("got %v", err)
	}
}
