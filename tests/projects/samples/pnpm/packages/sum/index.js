const ms = require("ms");

module.exports = (a, b) => ms(a) + ms(b);
