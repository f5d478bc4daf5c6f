package imap

var Secure = secure
