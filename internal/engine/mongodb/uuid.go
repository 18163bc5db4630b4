package mongodb

import (
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// uuidForm is how an application stores UUIDs, as uuidRepresentation names it.
// The zero value is the standard form. Only this form is written as $uuid, so a
// printed value always stands for the same bytes when it is passed back.
type uuidForm string

// noUUIDs writes no value as $uuid.
const noUUIDs uuidForm = "none"

// legacyOrders gives, for each byte of a UUID, its place in a value of subtype 3.
var legacyOrders = map[uuidForm][16]int{
	"pythonLegacy": {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
	"javaLegacy":   {7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8},
	"csharpLegacy": {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15},
}

func uuidFormOf(option string) (form uuidForm, known bool) {
	option = strings.ToLower(strings.ReplaceAll(option, "_", ""))
	for form := range legacyOrders {
		if option == strings.ToLower(string(form)) {
			return form, true
		}
	}
	return "", oneOf(option, "", "standard", "unspecified")
}

// reorder turns the bytes of a UUID into the stored ones, or those back.
func (f uuidForm) reorder(data []byte) []byte {
	order, legacy := legacyOrders[f]
	if !legacy {
		return data
	}
	reordered := make([]byte, len(order))
	for i, place := range order {
		reordered[place] = data[i]
	}
	return reordered
}

func (f uuidForm) subtype() byte {
	if f == "" {
		return bson.TypeBinaryUUID
	}
	return bson.TypeBinaryUUIDOld
}

// stored returns the value for a $uuid.
func (f uuidForm) stored(uuid bson.Binary) bson.Binary {
	return bson.Binary{Subtype: f.subtype(), Data: f.reorder(uuid.Data)}
}

// text returns a binary value as a UUID, or "" if it is none of this form.
func (f uuidForm) text(v bson.RawValue) string {
	subtype, data, _ := v.BinaryOK()
	if f == noUUIDs || subtype != f.subtype() || len(data) != 16 {
		return ""
	}
	data = f.reorder(data)
	return fmt.Sprintf("%x-%x-%x-%x-%x", data[:4], data[4:6], data[6:8], data[8:10], data[10:])
}

// The names of the types of UUIDs.
const (
	typeUUID       = "UUID"       // followed by the form in brackets, if that is a legacy one
	typeLegacyUUID = "LegacyUUID" // whose byte order is unknown
)

func (f uuidForm) typeName(v bson.RawValue) string {
	subtype, _, _ := v.BinaryOK()
	switch isUUID := f.text(v) != ""; {
	case isUUID && f == "":
		return typeUUID
	case isUUID:
		return typeUUID + "(" + string(f) + ")"
	case subtype == bson.TypeBinaryUUIDOld:
		return typeLegacyUUID
	}
	return typeNames[v.Type]
}
