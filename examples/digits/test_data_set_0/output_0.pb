
BprobabilitiesJ(à'ŞÖ%b-ß/©45llÄ)1#)-£l[!öÿ?¸vå-Td)