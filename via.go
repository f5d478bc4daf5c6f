package readback

// Via says how a token's holder acted, when it was not by their own hand. The server sets it, never a caller.
type Via string

// ViaBrowser marks a call that a person's browser made with a tool that they had switched on.
// Nothing proves which assistant was behind it, so none is named.
const ViaBrowser Via = "browser"
