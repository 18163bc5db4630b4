package value

import (
	"errors"
	"time"
	_ "time/tzdata" // for machines without a zone database
)

// Zone returns the zone for an IANA name, or for an offset such as +08:00.
func Zone(name string) (*time.Location, error) {
	if at, err := time.Parse("-07:00", name); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(name, offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, errors.New(`write an IANA name such as Europe/Berlin, or an offset such as "+08:00"`)
	}
	return zone, nil
}
