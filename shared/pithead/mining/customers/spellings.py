"""What exports call the columns of a log: for each role, patterns for `named`, the surest first."""

from pithead.mining.patterns.baskets import guessing

_SERIAL = r"(s|id|uuid|guid|no|nr|num|numb?er|nummer|numero|número|code|codigo|código|key|ref|n)?"


def _keyed(words: str) -> str:
    """Such as `Kundennummer`, `id_cliente` or `numéro de commande`."""
    return rf"((id|no|nr|n|num|num[eéú]ro|cod|code|c[oó]digo|codice)(de|del|do|du)?)?({words}){_SERIAL}"


_WHO = (
    "customer|cust|member|user|client|shopper|buyer|purchaser|guest|donor|subscriber|player|visitor|patient|account"
    "|household|card|contact|person|consumer|loyalty|loyaltycard|membership|kunden?|kund|käufer|debitor(en)?|nutzer|benutzer|mitglieds?"
    "|cliente|comprador|usu[aá]rio|utente|utilisateur|acheteur|klant(en)?|klienta?|müşteri|клиент|покупатель"
)
CUSTOMER = (
    r"(customer|client|user)uniqueid|unique(customer|client|user)id",
    _keyed("customer|cust|client|cliente|kunden?|klant|buyer|shopper|household"),
    _keyed(_WHO) + r"|(客户|顾客|会员|用户|买家|顧客|会員|고객|회원)(id|编号|号|番号|コード|번호)?",
    rf"({_WHO}|billing)?e?mail(address)?|who|uid|(card|master|party|profile|distinct|anonymous|userpseudo|fullvisitor)(id|no|number)",
    rf"({_WHO}|billing)(name|phone)|nom(bre|e)?(du|del|do)?cliente?",
)
NOT_A_PERSON = (
    r".*(store|shop|branch|outlet|merchant|seller|vendor|supplier|city|town|state|region|country|zip|postal|postcode"
    r"|category|brand|department|campaign|cashier|employee|salesrep).*",
)
TIME = (
    r"(order|invoice|purchase|transaction|trans|txn|sale|sales|event|visit|booking|bestell|rechnungs|kauf|beleg)"
    r"(purchase|created|placed)?(date|dt|day|time|datetime|timestamp|ts|at|datum)(utc)?",
    r"created(at|on|date)?(utc)?|(date|datetime|timestamp|datum|fecha|data|day|time|ts|dt|when|epoch)(utc|ms)?|日期|时间",
    r".*(date|datum|fecha|timestamp|time|epoch|edat|日期|时间|日時).*",
)
BASKET = (
    *guessing.BASKET,
    _keyed("rechnungs?|bestell(ung)?|auftrags?|beleg|bon|facture|commande|factura|fatura|pedido|ordine|fattura|factuur")
    + "|注文(番号|id)|заказ",
)
_WHAT = "artikel|produkt|produit|article|producto|art[ií]culo|produto|prodotto|articolo|référence"
ITEM = (
    guessing.ITEM[0] + rf"|(lineitem|variant|product|item)sku|{_keyed(_WHAT)}|商品(id|コード)|товар",
    *guessing.ITEM[1:],
    r"plan|service|feature|url|path|beschreibung|bezeichnung|d[eé]signation|descripci[oó]n",
)
TITLE = (
    *guessing.NAME,
    rf"({_WHAT})?(name|bezeichnung|beschreibung)?|d[eé]signation|libell[eé]|descri(pci[oó]n|ção|cao|zione)|omschrijving|商品名",
)
QUANTITY = (
    *guessing.QUANTITY,
    r"anzahl|stück(zahl)?|quantit[eà]|quantita|qt[eé]|quantidade|qtde?|unidades|aantal|ilość|количество"
    r"|(num|number|no)(of)?(items|units)|(item|unit)count|quantitypurchased",
)
PRICE = (
    r"(unit|item|lineitem|product|each)(price|amount)(usd|eur|gbp)?|price(each|perunit|peritem)|einzelpreis|stückpreis"
    r"|prixunitaire|(precio|pre[cç]o|prezzo|valor)unit[aá]rio|stukprijs|单价|単価",
    r"(sale|sales|selling|retail|list|net)?price(usd|eur|gbp)?|preis|prix|precio|pre[cç]o|prezzo|prijs|cena|цена|价格",
)
_SUM = "total|amount|amt|value|sales|revenue|spend|spent|sum|paid|subtotal"
_CURRENCY = "(in)?(usd|eur|gbp|cents|dollars)?"
AMOUNT = (
    rf"(line|lineitem|item|row|extended|ext)(net)?({_SUM}){{1,2}}{_CURRENCY}|(extended|line)price",
    rf"(net|total|sales?|purchase|transaction|trans|tran|txn|payment|dollar)?(amount|amt|sales|revenue|spend|spent){_CURRENCY}"
    rf"|(sales?|purchase|transaction|payment|dollar|total)value{_CURRENCY}|total(price|cost)|amountpaid|dollars",
    rf"(order|invoice|grand|basket|net|gross|billed|charged?|donation)?({_SUM}){{1,2}}{_CURRENCY}|monetary|payment|charge|gmv|fare"
    r"|(gesamt|netto|brutto|rechnungs)?(betrag|umsatz|summe)(eur)?|gesamt(preis)?|montant(total|ht|ttc)?|(importe|monto|valor)(total)?"
    r"|ventas?|importo|totale|bedrag|omzet|kwota|tutar|сумма|(订单|实付|消费|销售)?金额|金額|売上|금액",
)
_ASIDE = "tax|vat|disc|ship|freight|refund|balance|profit"
MONEY = (rf"(?!.*({_ASIDE})).*(amount|revenue|spen[dt]|paid|price|cost|fee|usd|eur$|gbp).*(?<!timespent)",)
"""What is left to try, when no column has one of the usual names."""
STATUS = (
    r"(order|payment|financial|transaction|txn|invoice|booking|line)?(status|state)",
    r"(transaction|txn|line|document|record)?(type|kind)",
)
EVENT = (r"(event|action|behaviou?r)(type|name)?",)
"""A status only beside prices, which a shop's site also logs for what was merely looked at."""
DONE = "completed?|paid|delivered|shipped|fulfilled|succeeded|success(ful)?|settled|captured|confirmed|sale|purchase"
UNDONE = "cancell?ed|void(ed)?|failed|declined|rejected|refunded|returned|view|click|((add|remove).*)?cart"
REFUND = "refund|return|credit[ _]?(note|memo)|chargeback"
"""These three are values of a status."""
RATING = (r".*(rating|stars)",)
NOT_PAID = (
    rf".*({_ASIDE}|duration|dwell|time|second|minute|hour|length|distance|weight|score|rating|rate|percent|depth|itude).*",
    r".*(stars|secs?|mins?|ms|km|[kmg]b|pct)|lat|lon|lng",
)
