package chaos

import (
	"flag"
	"os"
	"strconv"

	"github.com/shmcomm/shmcomm/internal/link"
)

// envRenew takes the flag -renew to the ranks.
const envRenew = "CHAOS_RENEW_AFTER"

func init() {
	flag.Func("renew", "have encrypted links renew their keys after this many `records`, such as 20", func(records string) error {
		if _, err := strconv.ParseUint(records, 10, 31); err != nil {
			return err
		}
		return os.Setenv(envRenew, records)
	})
	if records, err := strconv.ParseInt(os.Getenv(envRenew), 10, 64); err == nil {
		link.RenewAfter = records
	}
}
