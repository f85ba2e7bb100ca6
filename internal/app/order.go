package app

import "github.com/gpu-acceptance/appliance/internal/audit"

// Order names the files that a customer brings to an audit.
type Order struct {
	// Pubkey holds the only key that may have signed the bundle.
	Pubkey *string
	// Challenge is the one that the bundle must answer, and Suite has the limits to grade it by.
	Challenge, Suite *string
	// Amendments are amended copies of Challenge.
	Amendments []string
}

// AuditOptions reads the order's files, the user's trusted keys and the hardware table.
func (a *App) AuditOptions(order Order) (o audit.Options, err error) {
	if o.Signers, err = a.Trusted(order.Pubkey); err != nil {
		return o, err
	}
	// Pubkey says only who may sign the bundle. Customers and witnesses are known by the key store, if there is one.
	if store, noStore := a.KeyStore(); noStore == nil {
		if o.Trusted, err = store.Trusted(); err != nil {
			return o, err
		}
	}
	if o.Challenge, err = loadAmended(order.Challenge, order.Amendments); err != nil {
		return o, err
	}
	if order.Suite != nil {
		if o.Suite, err = LoadSuite(*order.Suite); err != nil {
			return o, err
		}
	}
	table, err := a.Hardware()
	o.Hardware = &table
	return o, err
}
